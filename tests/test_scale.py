"""Every kind of segment, on few vectors: the sizes at which the kinds change are lowered."""

import os
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import picture, searchable, store_of, write_pictures

from goldsearch import Collection
from goldsearch.encoders.normalise import l2_normalised
from goldsearch.search import derived, renewal, sealed, shortlist, tiers
from goldsearch.search.shortlist import Segment, Selection
from goldsearch.search.tiers import Shortlist

UPRIGHT = np.zeros(1, np.float32)


@pytest.fixture(scope="module", autouse=True)
def small_thresholds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shortlist, "QUANTISED_FROM", 30)
        patch.setattr(shortlist, "INVERTED_FROM", 100)
        patch.setattr(shortlist, "_SCANNED_PER_ROOT", 10)
        patch.setattr(renewal, "QUICK_ROWS", 20)
        patch.setattr(sealed, "_ALWAYS_HASHED_BYTES", 0)
        yield


def clustered(count):
    """Row n lies near centre n % 20."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(20, 24))
    return l2_normalised((centres[np.arange(count) % 20] + random.normal(0, 0.4, (count, 24))).astype(np.float32))


def segments(collection):
    return derived.load(store_of(collection)).shortlist.segments


@pytest.mark.parametrize(("count", "kind"), [(25, "exact"), (90, "quantised"), (4000, "inverted")])
def test_each_kind_agrees_with_comparing_everything_under_any_filter(count, kind, tmp_path):
    vectors, rows = clustered(count), np.arange(count)
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    name = sealed.write(folder, ".faiss", Segment.of(rows, vectors.astype(np.float16)).write)
    mapped = Shortlist((Segment.within(sealed.mapped(folder / name), name),))
    assert (mapped.segments[0].kind, mapped.rows().tolist()) == (kind, rows.tolist())
    # The last filters let through only rows that lie far from the query.
    for allowed in (rows, rows[::7], rows[rows % 20 == 13], rows[rows % 20 != 0], rows[-1:]):
        scores = vectors @ vectors[0]
        found = mapped.nearest(vectors[:1], UPRIGHT, 10, Selection(allowed))
        assert set(found) <= set(allowed.tolist())
        np.testing.assert_allclose(scores[found], np.sort(scores[allowed])[::-1][:10], atol=0.02)


@given(st.lists(st.tuples(st.integers(0, 599), st.integers(1, 200), st.booleans()), max_size=12))
def test_the_shortlist_holds_what_was_added_and_not_removed(steps):
    vectors, held, current = clustered(600), np.empty(0, np.int64), Shortlist()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiers, "LARGEST_SEGMENT", 150)
        for start, count, adding in steps:
            span = np.arange(start, min(start + count, 600))
            added, removed = (np.setdiff1d(span, held), span[:0]) if adding else (span[:0], np.intersect1d(span, held))
            blocks = [(part, vectors[part]) for part in np.array_split(added, 3)]
            first, held = current.segments[:1], np.setdiff1d(np.union1d(held, added), removed)
            current = current.changed(blocks, len(added), removed, lambda segment: segment, most=150)
            assert current.segments[: len(first)] == first
            assert sorted(current.nearest(vectors[:1], UPRIGHT, 1200)) == held.tolist() == current.rows().tolist()
    for row in held[::50]:
        assert row in current.nearest(vectors[row : row + 1], UPRIGHT, 3)


def test_many_small_additions_leave_few_segments():
    vectors, current = clustered(640), Shortlist()
    for rows in np.split(np.arange(640), 128):
        current = current.changed([(rows, vectors[rows])], 5, rows[:0], lambda segment: segment, most=640)
    assert len(current.segments) <= 7


def test_the_kind_follows_the_size_and_changes_leave_the_large_file_alone(collection, tmp_path):
    folder, kinds = tmp_path / "photos", []
    for count in (20, 60, 300):
        paths = write_pictures(folder / "old", range(count))
        collection.index(folder)
        kinds += [segment.kind for segment in segments(collection)]
    assert kinds == ["exact", "quantised", "inverted"]
    large = collection.directory / "derived" / segments(collection)[0].name
    before = large.stat()

    new = write_pictures(folder / "new", range(300, 335))
    collection.index()
    for path in paths[:40]:
        path.rename(path.with_suffix(".hidden"))
    collection.index()
    assert [len(segment) for segment in segments(collection)] == [300, 35]
    assert (large.stat().st_ino, large.stat().st_ctime_ns) == (before.st_ino, before.st_ctime_ns)
    reader = Collection(collection.directory)
    assert set(searchable(reader)) == {*paths[40:], *new}
    assert {hit.path for hit in reader.search(picture(50), top=35, under=folder / "new")} == set(new)
    assert {hit.path.parent.name for hit in reader.search(picture(300), top=20, under=folder / "old")} == {"old"}
    assert reader.search(picture(60).rotate(90, expand=True))[0].path.stem == "60"

    for path in paths[:40]:
        path.with_suffix(".hidden").rename(path)
    assert collection.index().described == 0
    assert reader.search(picture(7))[0].path == paths[7]
    assert collection.check().repaired == []


def test_searches_go_on_during_a_refit(collection, tmp_path, monkeypatch):
    write_pictures(tmp_path / "photos", range(30))
    collection.index(tmp_path / "photos")
    write_pictures(tmp_path / "photos", range(30, 70))
    fit_pca, found = renewal.fit_pca, []

    def search():
        found.extend(c.search(picture(65))[0].path.stem for c in (collection, Collection(collection.directory)))

    def fit_while_others_search(*arguments, **options):
        searching = threading.Thread(target=search, daemon=True)
        searching.start()
        searching.join(30)
        return fit_pca(*arguments, **options)

    monkeypatch.setattr(renewal, "fit_pca", fit_while_others_search)
    collection.index()
    assert (found, [len(segment) for segment in segments(collection)]) == (["65", "65"], [70])


def test_a_seal_spares_the_hashing_until_the_file_is_written_to(tmp_path):
    path = tmp_path / sealed.write(tmp_path, ".faiss", lambda file: file.write(b"whole"))
    seal = path.stat().st_mtime
    path.write_bytes(b"whole")
    assert (sealed.mapped(path)[:], path.stat().st_mtime) == (b"whole", seal)
    path.write_bytes(b"spoilt")
    assert sealed.mapped(path) is None
    os.utime(path, (seal, seal))
    assert (sealed.mapped(path)[:], sealed.mapped(path, distrust=True)) == (b"spoilt", None)
