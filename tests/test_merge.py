import shutil
from pathlib import Path

import numpy as np
import pytest
from stores import dump, filled, kill_at, stored
from support import Program, counts, picture, searchable, store_of, write_pictures

from goldsearch import Collection, GoldsearchError, RecipeError, load_recipe
from goldsearch.indexing.lock import run_lock
from goldsearch.merging import contents
from goldsearch.store.records import NO_STAMP, Content, Description, File, Row, number_key
from goldsearch.store.store import Store
from goldsearch.store.verdicts import distinct_pairs


@pytest.fixture
def built(tmp_path):
    def built(name, *paths, **options):
        collection = Collection(tmp_path / name)
        collection.index(*paths, workers=1, **options)
        return collection

    return built


def digests(collection):
    return {digest for digest, _ in stored(collection).values()}


def test_merging_equals_indexing_together(cli, collection, built, photos, tmp_path):
    write_pictures(tmp_path / "more", [0, 20, 21])
    first, second = built("first", photos / "trip", photos / "0.jpg"), built("second", photos, tmp_path / "more")
    before = (second.directory / "data.mdb").read_bytes()
    [report] = cli.json("merge", first.directory, second.directory)
    assert {key: value for key, value in report.items() if value} == {"added": 15, "unchanged": 5, "pictures": 14}
    assert stored(collection) == stored(second)
    assert (second.directory / "data.mdb").read_bytes() == before
    assert sorted(root.path for root in collection.info().roots) == [tmp_path / "more", photos]
    assert collection.check().repaired == []
    once = dump(collection)
    assert b"had 20 files already" in cli.run("merge", first.directory, second.directory).stderr
    assert dump(collection) == once
    assert counts(collection.index()) == {"unchanged": 15}


def test_folders_that_are_not_here_stay_searchable(indexed, built, photos, tmp_path):
    [far] = write_pictures(tmp_path / "far", [20])
    [nested] = write_pictures(photos / "card", [21])
    other = built("other", far.parent, nested.parent)
    shutil.rmtree(far.parent), shutil.rmtree(nested.parent)
    assert counts(indexed.merge(other)) == {"added": 2, "offline": 2, "pictures": 2}
    assert counts(indexed.index()) == {"unchanged": 12, "offline": 2}
    assert indexed.prune().pruned == 0
    assert (indexed.search(picture(20))[0].path, searchable(indexed)[nested]) == (far, True)


@pytest.mark.parametrize("on_disk", ["ours", "theirs", "neither"])
def test_one_path_on_two_machines(built, tmp_path, on_disk):
    home, machines = tmp_path / "Pictures", {}
    for name, seeds in {"ours": {"a": 1, "b": 2, "both": 5}, "theirs": {"a": 3, "c": 4, "both": 5}}.items():
        home.mkdir()
        for file, seed in seeds.items():
            picture(seed).save(home / f"{file}.jpg")
        machines[name] = built(name, home)
        home.rename(tmp_path / f"{name}.disk")
    if on_disk != "neither":
        (tmp_path / f"{on_disk}.disk").rename(home)
    ours, theirs = machines.values()
    everything, own = digests(ours) | digests(theirs), stored(theirs if on_disk == "theirs" else ours)
    report = ours.merge(theirs)
    assert report.aside_folders == [Path("/@ours" if on_disk == "theirs" else "/@theirs")]
    assert (digests(ours), len(ours)) == (everything, 5)
    assert stored(ours)[str(home / "a.jpg")] == own[str(home / "a.jpg")]
    assert counts(ours.merge(theirs)) == {"unchanged": 3}
    assert (ours.index().described, ours.prune().pruned, digests(ours)) == (0, 0, everything)
    if on_disk == "ours":
        assert ours.relink(f"/@theirs{home}", tmp_path / "theirs.disk").relinked == 2
        assert ours.index().described == 0
        assert set(searchable(ours).values()) == {False}
        assert ours.merge(theirs).added == 0
    assert ours.check().ok


def test_sources_of_one_name_do_not_overwrite_each_other(collection, tmp_path):
    sources = [filled(tmp_path / name / "index", "/nowhere", [7]) for name in "abc"]
    for number, source in enumerate(sources):
        with store_of(source).writing() as batch:
            file = File(1, "0/7.jpg", NO_STAMP, bytes([number]) * 20)
            rows = [Row(batch.shelved("vectors").get(number_key(1)), time) for time in (None, 0.0, 2.5)]
            batch.put_file(file)
            batch.put_description(file.digest, Description(Content("video", 64, 48, "MP4", None, True, 3.0), rows), "")
    assert collection.merge(*sources).aside_folders == [Path("/@index"), Path("/@index-2")]
    assert len(digests(collection)) == 3
    with store_of(collection).reading() as ours, store_of(sources[0]).reading() as theirs:
        assert ours.content(bytes(20)) == theirs.content(bytes(20))
        times = [[s.shelved("rows").get(number_key(r)) for r in s.rows_of(bytes(20))] for s in (ours, theirs)]
        assert times[0] == times[1] and len(times[0]) == 3


def test_excludes_and_removals(collection, built, photos):
    top, trip = built("top", photos, exclude=["trip", "*.png"]), built("trip", photos, exclude=["?.jpg"])
    top.remove(photos / "0.jpg")
    report = collection.merge(top, trip)
    assert [rule.split()[2] for rule in report.dropped_rules] == ["trip", "?.jpg"]
    assert [(root.excludes, root.removed) for root in collection.info().roots] == [(["*.png"], [photos / "0.jpg"])]
    assert len(collection) == 9
    assert counts(top.merge(built("whole", photos))) == {"unchanged": 7, "left_out": 5, "pictures": 4}
    assert counts(top.index()) == {"unchanged": 7}
    assert counts(top.index(clear_excludes=True)) == {"unchanged": 7, "added": 4}


def test_labels_verdicts_and_concepts(indexed, built, photos, tmp_path):
    def classes(name, **seeds):
        for kind, some in seeds.items():
            write_pictures(tmp_path / name / kind, some)
        return tmp_path / name

    other = built("other", photos)
    indexed.concepts.train("Sea", yes=[photos / "0.jpg", photos / "1.jpg"], no=photos / "2.jpg")
    indexed.concepts.train_folders(classes("ours", ant=[30, 31], bee=[32, 33]))
    other.concepts.train_folders(classes("theirs", cat=[40, 41], dog=[42, 43]))
    other.concepts.train("sea", yes=[photos / "2.jpg", photos / "3.jpg"], no=photos / "4.jpg")
    other.mark_distinct(photos / "5.jpg", photos / "6.jpg")
    shutil.rmtree(tmp_path / "theirs")
    expected = {path: {k.replace("sea", "Sea"): v for k, v in s.items()} for path, s in other.concepts.labels().items()}
    expected |= indexed.concepts.labels()
    report = indexed.merge(other)
    assert [(one.path, one.concept, one.kept) for one in report.conflicts] == [(photos / "2.jpg", "Sea", False)]
    assert (report.labelled, report.verdicts, report.pictures, indexed.prune().kept) == (6, 1, 4, 8)
    assert indexed.concepts.labels() == expected
    with store_of(indexed).reading() as ours, store_of(other).reading() as theirs:
        assert distinct_pairs(ours) == distinct_pairs(theirs)
    scores = next(indexed.concepts.tag(picture(40))).scores
    assert scores["cat"] > scores["dog"]
    assert {(c.name, c.yes, c.no) for c in indexed.concepts.all()} >= {("Sea", 3, 2), ("cat", 2, 2), ("ant", 2, 2)}
    trained = dump(indexed)
    assert len(indexed.merge(other).conflicts) == 1
    assert dump(indexed) == trained


def test_recipes(cli, collection, built, photos, tmp_path):
    (tmp_path / "small.toml").write_text("[descriptors]\nfrequencies = 3")
    small, usual = Collection(tmp_path / "small", recipe=tmp_path / "small.toml"), filled(tmp_path / "usual", "/u", [1])
    small.index(photos / "trip", workers=1)
    assert b"frequencies is 6, not 3" in cli.run("merge", small.directory, usual.directory, status=1).stderr
    with pytest.raises(RecipeError, match="frequencies is 3, not 6"):
        Collection(collection.directory, recipe="photo").merge(small)
    assert not collection.directory.exists()
    before = dump(usual)
    with pytest.raises(RecipeError, match="frequencies is 3, not 6"):
        usual.merge(small)
    assert dump(usual) == before
    for target in (collection, filled(tmp_path / "empty", "/e", [])):
        target.merge(small)
        assert (target.recipe, target.search(picture(9))[0].path.name) == (small.recipe, "9.jpg")


def test_other_fits_of_one_recipe_are_refused(tmp_path):
    recipe, random = load_recipe("vlad"), np.random.default_rng(0)
    for name in "ab":
        fit = recipe.fitted_to(random.random((recipe.least_sample, recipe.source.size), np.float32))
        Store(tmp_path / name, create=True, recipe=fit)
        filled(tmp_path / name, "/a", [1])
    with pytest.raises(RecipeError, match="fitted to other pictures"):
        Collection(tmp_path / "a").merge(tmp_path / "b")


def test_what_is_no_other_index_is_refused(collection, tmp_path):
    filled(collection.directory, "/a", [1])
    (tmp_path / "alias").symlink_to(collection.directory)
    for others, cause in [([tmp_path / "alias"], "with itself"), ([tmp_path], "no index"), ([], "at least one")]:
        with pytest.raises(GoldsearchError, match=cause):
            collection.merge(*others)


def test_a_damaged_vector_is_not_copied(collection, tmp_path):
    source = filled(tmp_path / "source", "/a", range(3))
    with store_of(source).writing() as batch:
        vectors = batch.shelved("vectors")
        vectors.put(number_key(2), vectors.get(number_key(2))[:-3] + b"rot")
    assert [skipped.path for skipped in collection.merge(source).skipped] == [Path("/a/0/1.jpg")]
    assert (len(collection), collection.check().ok) == (2, True)


def test_sources_may_be_read_only_or_busy(cli, collection, tmp_path):
    frozen, busy = filled(tmp_path / "frozen", "/a", [1]), filled(tmp_path / "busy", "/b", [2])
    for path in [*frozen.directory.iterdir(), frozen.directory]:
        path.chmod(0o500)
    with run_lock(store := store_of(busy), "index"), store.writing():
        cli.without_privileges().run("merge", frozen.directory, busy.directory)
    assert stored(collection) == stored(frozen) | stored(busy)


def test_a_source_may_be_pruned_midway(collection, tmp_path, monkeypatch):
    source = filled(tmp_path / "source", "/a", range(200))
    source.remove("/a/1")
    monkeypatch.setattr(contents, "_BATCH_ENTRIES", 50)
    freed = []
    collection.merge(
        source, progress=lambda *_: freed.append(Program(source.directory).json("prune")[0]["freed_bytes"])
    )
    assert freed[0] and stored(collection) == stored(source)


def test_a_killed_merge_goes_on(collection, tmp_path):
    source = filled(tmp_path / "source", "/a", range(100))
    small = "from goldsearch.merging import contents; contents._BATCH_ENTRIES = 30"
    for call, kept in [(5, 0), (45, 30), (40, 60)]:
        kill_at(
            "goldsearch.store.batch.Batch.put_description",
            call,
            collection.directory,
            "merge",
            source.directory,
            setup=small,
        )
        assert (len(collection), collection.check().ok) == (kept, True)
    assert counts(collection.merge(source)) == {"added": 40, "offline": 40, "pictures": 40, "unchanged": 60}
    assert stored(collection) == stored(source)
