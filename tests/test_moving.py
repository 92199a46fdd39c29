"""A collection moves, with the tools that people move it with."""

import shutil
import subprocess
from pathlib import Path

import pytest
from stores import dump, filled, stored
from support import counts, searchable, store_of, write_pictures

from goldsearch import Collection, GoldsearchError
from goldsearch.store.verdicts import distinct_pairs

COPIERS = {
    "cp -r": 'cp -r "$0" "$1"',
    "cp -a": 'cp -a "$0" "$1"',
    "rsync": 'rsync -rt "$0"/ "$1"',
    "tar": 'mkdir "$1" && tar -C "$0" -cf - . | tar -C "$1" -xf -',
}


def carry(how, old, new):
    if not shutil.which(how.split()[0]):
        pytest.skip(f"there is no {how}")
    subprocess.run(["sh", "-c", COPIERS[how], old, new], check=True)
    shutil.rmtree(old)


def places(collection):
    return sorted(root.path for root in collection.info().roots)


@pytest.mark.parametrize("how", COPIERS)
def test_pictures_and_index_go_to_another_machine(tmp_path, how):
    old, new = tmp_path / "old", tmp_path / "new"
    write_pictures(old / "photos", range(70), size=(32, 24))
    write_pictures(old / "photos" / "private", [80])
    write_pictures(old / "scans" / "2020", [90, 91])
    with Collection(old / "index") as collection:
        collection.index(old / "photos", old / "scans" / "2020", exclude=f"{old}/photos/private", workers=1)
        collection.concepts.train("first", yes=old / "photos" / "0.jpg")
    carry(how, old, new)
    moved = Collection(new / "index")
    assert counts(moved.index(new / "photos", new / "scans")).keys() <= {"moved", "unchanged"}
    assert places(moved) == [new / "photos", new / "scans"]
    assert list(searchable(moved).values()) == [False] * 72
    assert moved.concepts.labels() == {new / "photos" / "0.jpg": {"first": True}}
    moved.close()
    carry(how, new, old), carry(how, old, new)
    assert counts(moved.index()) == {"unchanged": 72}


def test_a_root_is_carried_into_another(indexed, photos, tmp_path):
    write_pictures(tmp_path / "card", range(20, 23))
    indexed.index(tmp_path / "card")
    carry("cp -r", tmp_path / "card", photos / "card")
    assert counts(indexed.index(photos)) == {"unchanged": 15}
    assert (places(indexed), len(indexed)) == ([photos], 15)


def test_a_removed_folder_is_not_taken_for_a_moved_root(indexed, photos, tmp_path):
    write_pictures(tmp_path / "card", range(20, 23))
    indexed.index(tmp_path / "card")
    carry("cp -r", tmp_path / "card", photos / "card")
    indexed.remove(photos / "card")
    indexed.index(photos)
    assert places(indexed) == [tmp_path / "card", photos]


def test_known_copies_do_not_swallow_an_unplugged_drive(indexed, photos, tmp_path):
    shutil.copytree(photos / "trip", tmp_path / "trip")
    indexed.index(tmp_path / "trip")
    shutil.rmtree(tmp_path / "trip")
    indexed.index(photos)
    assert len(indexed) == 16


@pytest.mark.parametrize("indexed_too", [False, True])
def test_relink_while_the_old_copy_is_still_there(indexed, cli, photos, tmp_path, indexed_too):
    indexed.remove(photos / "0.jpg")
    shutil.copytree(photos, new := tmp_path / "new")
    if indexed_too:
        indexed.index(new)
    assert cli.json("relink", photos, new) == [{"relinked": 11, "offline": False}]
    assert indexed.index().described == 0
    assert set(searchable(indexed)) == set(new.rglob("*.jpg")) - {new / "0.jpg"}
    assert (places(indexed), len(list(photos.rglob("*.jpg"))), indexed.check().repaired) == ([new], 12, [])


def test_relink_a_subfolder_with_its_rules(collection, photos, tmp_path):
    collection.index(photos, exclude=["trip/8*", "9*"])
    collection.remove(photos / "trip" / "10.jpg")
    carry("cp -r", photos / "trip", tmp_path / "trip")
    assert collection.relink(photos / "trip", tmp_path / "trip").relinked == 1
    assert counts(collection.index()) == {"unchanged": 9}
    assert tmp_path / "trip" / "11.jpg" in searchable(collection)


def test_relink_named_files_and_examples_to_a_place_that_is_not_there_yet(collection, photos, tmp_path):
    collection.index(photos / "0.jpg", photos / "trip")
    collection.concepts.train("one", yes=photos / "1.jpg")
    assert vars(collection.relink(photos, tmp_path / "new")) == {"relinked": 5, "offline": True}
    photos.rename(tmp_path / "new")
    photos.symlink_to(tmp_path / "new")
    assert counts(collection.index()) == {"unchanged": 5}
    assert list(collection.concepts.labels()) == [tmp_path / "new" / "1.jpg"]


def test_relink_refuses_to_lose_anything(collection):
    for location, numbers in [("/a", [1]), ("/b/0", [2])]:
        filled(collection.directory, location, numbers)
    with store_of(collection).writing() as batch:
        batch.move(next(batch.files(2)), 2, "1.jpg")
    before = dump(collection)
    for old, new, cause in [
        ("/a", "/b", "differs from /a/0/1.jpg"),
        ("/c", "/d", "not a folder that the index knows"),
        ("/a/0/1.jpg", "/d", "not a folder that the index knows"),
        ("/a", __file__, "not a folder"),
        ("/a", "/a/", "both /a"),
    ]:
        with pytest.raises(GoldsearchError, match=cause):
            collection.relink(old, new)
    assert dump(collection) == before
    collection.relink("/a", "/a/below")
    assert Path("/a/below/0/1.jpg") in searchable(collection)


def test_verdicts_follow_an_edit_of_metadata(indexed, photos):
    def rate(path):
        data = path.read_bytes()
        path.write_bytes(data[:2] + b"\xff\xfe\x00\x0aRating=5" + data[2:])

    indexed.mark_distinct(photos / "0.jpg", photos / "1.jpg")
    rate(photos / "0.jpg")
    rate((photos / "1.jpg").rename(photos / "renamed.jpg"))
    indexed.index()
    first, second = (stored(indexed)[str(photos / name)][0] for name in ("0.jpg", "renamed.jpg"))
    with store_of(indexed).reading() as snapshot:
        assert distinct_pairs(snapshot) == {(first, second), (second, first)}
    assert indexed.prune().pruned == 2


def test_wanted_twins_stay_wanted_when_one_is_edited(indexed, photos):
    shutil.copy(photos / "0.jpg", photos / "twin.jpg")
    indexed.index()
    indexed.mark_distinct(photos / "0.jpg", photos / "twin.jpg")
    (photos / "twin.jpg").write_bytes((photos / "0.jpg").read_bytes() + b"tag")
    indexed.index()
    assert indexed.duplicates(workers=1) == []
