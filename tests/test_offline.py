"""A scan never drops a vector, and what is out of reach stays searchable."""

import shutil

import pytest
from support import counts, searchable, write_pictures

from goldsearch.indexing import pipeline, relocation


@pytest.mark.parametrize("left_behind", ["nothing", "an empty folder", "another drive"])
def test_a_root_that_is_taken_away_is_offline_until_it_returns(indexed, photos, tmp_path, left_behind):
    files = list(photos.rglob("*.jpg"))
    photos.rename(tmp_path / "away")
    if left_behind != "nothing":
        write_pictures(photos, range(100, 130) if left_behind == "another drive" else [])
    for _ in range(2):
        report = indexed.index()
        assert (report.offline, report.missing) == (12, 0)
    assert indexed.prune().pruned == 0
    assert [searchable(indexed)[file] for file in files] == [True] * 12
    assert indexed.search(files[0])[0].path == files[0]

    shutil.rmtree(photos, ignore_errors=True)
    (tmp_path / "away").rename(photos)
    files.pop().unlink()
    report = indexed.index()
    assert (report.unchanged, report.missing, report.described) == (11, 1, 0)
    assert [searchable(indexed)[file] for file in files] == [False] * 11


def test_hits_are_marked_offline_before_any_scan(indexed, photos, tmp_path):
    photos.rename(tmp_path / "away")
    assert set(searchable(indexed).values()) == {True}
    assert indexed.info().roots[0].offline


def test_a_root_with_almost_none_of_its_files_is_offline(collection, tmp_path):
    files = write_pictures(tmp_path / "card", range(40))
    collection.index(tmp_path / "card")
    for file in files[1:]:
        file.unlink()
    for _ in range(2):
        assert counts(collection.index()) == {"offline": 39, "unchanged": 1}


def test_a_linked_drive_goes_offline_alone(collection, photos, tmp_path):
    write_pictures(tmp_path / "drive", range(20, 23))
    (photos / "linked").symlink_to(tmp_path / "drive")
    collection.index(photos)
    (tmp_path / "drive").rename(tmp_path / "away")
    (photos / "0.jpg").unlink()
    assert counts(collection.index()) == {"offline": 3, "missing": 1, "unchanged": 11}


def test_files_that_are_also_elsewhere_do_not_show_that_a_drive_is_there(collection, photos, tmp_path):
    on_drive = write_pictures(tmp_path / "drive", range(10, 16))
    (photos / "linked").symlink_to(tmp_path / "drive")
    card = write_pictures(tmp_path / "card", range(20, 26))
    collection.index(photos, tmp_path / "card")
    card.pop().rename(photos / "from the card.jpg")
    for name in ("drive", "card"):
        (tmp_path / name).rename(tmp_path / f"{name} away")
    collection.index()
    offline = {path for path, is_offline in searchable(collection).items() if is_offline}
    assert offline == {*card, *(photos / "linked" / path.name for path in on_drive)}


def test_a_mount_point_inside_a_root_goes_offline_alone(collection, photos, mount):
    unmount = mount(photos / "drive", "2m")
    write_pictures(photos / "drive", range(20, 23))
    collection.index(photos)
    unmount()
    assert counts(collection.index()) == {"offline": 3, "unchanged": 12}


def test_an_unreadable_folder_is_offline(indexed, cli, photos):
    cli = cli.without_privileges()
    (photos / "trip").chmod(0)
    [report] = cli.json("index")
    assert (report["offline"], report["missing"], report["skipped"][0]["path"]) == (4, 0, str(photos / "trip"))
    assert sum(hit["offline"] for hit in cli.json("search", photos / "0.jpg", "--top", 12)) == 4
    (photos / "trip").chmod(0o755)
    assert counts(indexed.index()) == {"unchanged": 12}


@pytest.mark.parametrize("how", ["renamed", "copied"])
def test_a_root_at_a_new_place_is_recognised_from_a_sample(collection, tmp_path, monkeypatch, how):
    old, new = tmp_path / "old", tmp_path / "new"
    write_pictures(old, range(200), size=(32, 24))
    collection.index(old, exclude="skip*")
    if how == "copied":
        shutil.copytree(old, new)
    old.rename(new if how == "renamed" else tmp_path / "gone")
    collection.index()
    hashed, real = [], pipeline.fingerprint
    for module in (pipeline, relocation):
        monkeypatch.setattr(module, "fingerprint", lambda path: hashed.append(path) or real(path))
    assert counts(collection.index(new)) == {"moved": 200}
    assert len(hashed) < 80
    assert searchable(collection) == dict.fromkeys(new.iterdir(), False)
    assert [(root.path, root.excludes) for root in collection.info().roots] == [(new, ["skip*"])]


def test_a_partial_backup_does_not_replace_an_unplugged_drive(indexed, photos, tmp_path):
    shutil.copytree(photos, tmp_path / "backup", ignore=shutil.ignore_patterns("trip"))
    photos.rename(tmp_path / "away")
    indexed.index(tmp_path / "backup")
    indexed.index()
    assert indexed.prune().pruned == 0
    assert {path for path, offline in searchable(indexed).items() if offline} >= {photos / "trip" / "8.jpg"}


def test_a_copy_of_a_root_that_is_still_there_is_a_second_root(indexed, photos, tmp_path):
    shutil.copytree(photos, tmp_path / "copy")
    assert counts(indexed.index(tmp_path / "copy")) == {"added": 12}
    assert len(indexed) == 24
