import io
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageEnhance
from support import picture, searchable, store_of, write_pictures
from threadpoolctl import threadpool_info, threadpool_limits

from goldsearch import Collection, DecodeError, GoldsearchError, ReadError, StoreError, describe, searching
from goldsearch.search import derived
from goldsearch.search.manifest import manifest_of
from goldsearch.search.pca import fit_pca
from goldsearch.symmetry import ORIENTATIONS


def second_shot(seed):
    return ImageEnhance.Brightness(picture(seed, (320, 240)).crop((30, 10, 300, 215))).enhance(1.1)


def manifest(collection):
    with store_of(collection).reading() as snapshot:
        return manifest_of(snapshot)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """More pictures than a shortlist holds."""
    folder = tmp_path_factory.mktemp("large")
    write_pictures(folder / "photos" / "most", range(570))
    write_pictures(folder / "photos" / "few", range(570, 600))
    collection = Collection(folder / "index")
    collection.index(folder / "photos")
    return collection, folder / "photos"


@pytest.mark.parametrize("count", [1, 2, 3, 30])
def test_tiny_collections_rank_sensibly(collection, tmp_path, count):
    paths = write_pictures(tmp_path / "photos", range(count))
    collection.index(tmp_path / "photos")
    for seed, path in enumerate(paths):
        itself, similar = collection.search(path), collection.search(second_shot(seed))
        assert (itself[0].path, itself[0].score, len(itself)) == (path, 1, min(count, 10))
        assert similar[0].path == path
        assert similar[0].score > collection.search(picture(999))[0].score


def test_a_collection_of_pictures_that_are_all_alike(collection, tmp_path):
    (tmp_path / "burst").mkdir()
    for shift in range(40):
        picture(0, (640, 480)).crop((2 * shift, 0, 540 + 2 * shift, 480)).save(tmp_path / "burst" / f"{shift}.png")
    collection.index(tmp_path / "burst")
    hits = collection.search(tmp_path / "burst" / "20.png", top=3)
    assert hits[0].path.stem == "20"
    assert all(abs(int(hit.path.stem) - 20) <= 6 and hit.score > 0.3 for hit in hits)


def test_a_query_finds_itself_among_hundreds_of_equal_vectors(collection, tmp_path):
    (tmp_path / "blank").mkdir()
    for width in range(1, 301):
        Image.new("L", (width, 8), 255).save(tmp_path / "blank" / f"{width}.png")
    collection.index(tmp_path / "blank")
    for width in (1, 150, 299):
        assert collection.search(tmp_path / "blank" / f"{width}.png", top=1)[0].path.stem == str(width)


def test_an_empty_folder_and_no_index_at_all(collection, tmp_path):
    with pytest.raises(StoreError, match="there is no index"):
        collection.search(picture(0))
    assert not collection.directory.exists()
    (tmp_path / "empty").mkdir()
    collection.index(tmp_path / "empty")
    assert collection.search(picture(0)) == []
    write_pictures(tmp_path / "empty", [0])
    collection.index()
    assert len(collection.search(picture(0))) == 1


def test_two_stages_agree_with_scoring_everything(large):
    collection, _ = large
    queries = [second_shot(seed) for seed in range(0, 600, 40)]
    for seed, query, hits in zip(range(0, 600, 40), queries, collection.search_each(queries), strict=True):
        assert hits[0].path.stem == str(seed)
        assert len({hit.path for hit in hits} & {hit.path for hit in collection.search(query, top=600)[:10]}) >= 9


def test_a_mirrored_or_turned_query_finds_its_original(large):
    for orientation in ORIENTATIONS:
        [hit] = large[0].search(orientation.apply(np.asarray(picture(7))), top=1)
        assert (hit.path.stem, hit.score > 0.8) == ("7", True)


def test_under_returns_the_full_top_from_that_folder_alone(large):
    collection, photos = large
    hits = collection.search(photos / "most" / "0.jpg", top=30, under=photos / "few")
    assert sorted(hit.path for hit in hits) == sorted((photos / "few").iterdir())
    assert [hit.rank for hit in hits] == list(range(1, 31))
    for folder in (photos / "fe", photos.parent / "elsewhere"):
        with pytest.raises(GoldsearchError, match="not in the index"):
            collection.search(picture(0), under=folder)


def test_under_leaves_out_copies_elsewhere(indexed, photos):
    shutil.copy(photos / "0.jpg", photos / "trip" / "copy.jpg")
    indexed.index()
    hits = indexed.search(photos / "0.jpg", under=photos / "trip")
    assert (hits[0].path.name, {hit.path.parent for hit in hits}) == ("copy.jpg", {photos / "trip"})


def test_several_examples_form_one_query(large):
    assert {hit.path.stem for hit in large[0].search(second_shot(3), second_shot(4), top=2)} == {"3", "4"}


@pytest.mark.parametrize("count", [2, 20])
def test_a_bad_query_costs_that_query_alone(indexed, tmp_path, count):
    queries = write_pictures(tmp_path / "queries", [n % 12 for n in range(count)], ".png")
    *answers, absent, junk = indexed.search_each([*queries, tmp_path / "absent.jpg", b"junk"], top=1)
    assert [hits[0].path.stem for hits in answers] == [query.stem for query in queries]
    assert (type(absent), type(junk)) == (ReadError, DecodeError)
    assert "absent.jpg" in str(absent)


def test_one_collection_serves_many_threads(large):
    with ThreadPoolExecutor(8) as threads:
        found = threads.map(lambda seed: large[0].search(picture(seed))[0].path.stem, range(24))
    assert list(found) == [str(seed) for seed in range(24)]


def test_changes_are_replayed_then_folded_in_then_refitted(collection, tmp_path):
    folder, reader = tmp_path / "photos", Collection(collection.directory)
    paths = write_pictures(folder, range(60))
    collection.index(folder)
    first = manifest(collection)
    reader.search(paths[0])

    paths.pop(0).unlink()
    paths += write_pictures(folder, [60, 61])
    collection.index()
    assert manifest(collection) == first
    assert set(searchable(reader)) == set(paths)

    paths += write_pictures(folder, range(62, 70))
    collection.index()
    assert (manifest(collection).pca, manifest(collection).rows) == (first.pca, 69)

    paths += write_pictures(folder, range(70, 125))
    collection.index()
    assert manifest(collection).fitted == 124
    assert set(searchable(reader)) == set(paths)
    assert len(list((collection.directory / "derived").iterdir())) == 2


def test_drift_brings_a_refit_before_the_collection_doubles(collection, tmp_path):
    write_pictures(tmp_path / "photos", range(60))
    collection.index(tmp_path / "photos")
    for seed in range(20):
        noise = np.random.default_rng(seed).integers(0, 256, (120, 160), np.uint8)
        Image.fromarray(noise).save(tmp_path / "photos" / f"noise{seed}.png")
    collection.index()
    assert manifest(collection).fitted == 80


def test_rebuild_opens_no_picture(indexed, photos):
    before = [(hit.path, hit.score) for hit in indexed.search(picture(0))]
    shutil.rmtree(photos)
    shutil.rmtree(indexed.directory / "derived")
    assert indexed.rebuild() == 0
    assert derived.load(store_of(indexed)) is not None
    assert [(hit.path, hit.score) for hit in indexed.search(picture(0))] == before


def test_scores_do_not_depend_on_which_picture_was_described_first(tmp_path):
    folders = [write_pictures(tmp_path / str(start), range(start, start + 50))[0].parent for start in (0, 50)]
    answers = []
    for name, order in (("forwards", folders), ("backwards", folders[::-1])):
        collection = Collection(tmp_path / name)
        for folder in order:
            collection.index(folder)
        collection.rebuild()
        answers.append([(hit.path, hit.score) for hit in collection.search(second_shot(3), top=100)])
    assert answers[0] == answers[1]


def test_pca_agrees_with_an_exact_decomposition():
    random = np.random.default_rng(0)
    basis = np.linalg.qr(random.normal(size=(300, 300)))[0]
    data = ((random.normal(size=(2000, 300)) / np.arange(1, 301) ** 0.8 + 0.1) @ basis).astype(np.float32)
    pca = fit_pca(lambda: np.array_split(data, 7), *data.shape, population=len(data))
    values, vectors = (part[..., ::-1] for part in np.linalg.eigh(np.cov(data.T)))
    scales = np.concatenate([(values[:32] / values[32]) ** -0.25, np.ones(268)])
    exact = (data[:50] - data.mean(axis=0)) @ vectors * scales
    exact /= np.linalg.norm(exact, axis=1, keepdims=True)
    np.testing.assert_allclose(pca.similarities(pca.whitened(data[:50]))(data[:50].copy()), exact @ exact.T, atol=0.02)
    np.testing.assert_allclose(pca.project(data[:50]), pca.compress(pca.whitened(data[:50])), atol=0.01)


@pytest.mark.parametrize("name", ["out.npz", "out.npy"])
def test_export_matches_describe(indexed, photos, tmp_path, name):
    shutil.copy(photos / "0.jpg", photos / "caf\udce9\n.jpg")
    indexed.index()
    written = [np.load(io.BytesIO(path.read_bytes())) for path in indexed.export(tmp_path / name)]
    vectors, paths = written if name.endswith("npy") else (written[0]["vectors"], written[0]["paths"])
    assert paths.tolist() == sorted(map(str, photos.rglob("*.jpg")))
    assert np.vecdot(vectors, np.array([describe(path) for path in paths.tolist()])).min() > 0.999


def test_a_search_holds_blas_to_one_thread_and_lets_go(indexed, photos, monkeypatch):
    def threads():
        return [library["num_threads"] for library in threadpool_info() if "numpy" in library["filepath"]]

    seen, hits_of = [], searching.hits_of
    monkeypatch.setattr(
        searching, "hits_of", lambda *given, **named: seen.append(threads()) or hits_of(*given, **named)
    )
    with threadpool_limits(2, user_api="blas"):
        if threads() != [2]:
            pytest.skip("this NumPy brings no threaded BLAS of its own")
        indexed.search(photos / "0.jpg")
        assert (seen, threads()) == ([[1]], [2])
