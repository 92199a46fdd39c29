"""`prune` and `backup` copy the data file and swap it, under other processes and kills."""

import os
import resource
import shutil
import stat
import subprocess
import sys
import threading

import pytest
from stores import dump, filled, kill_at, stored
from support import Program, picture, store_of, wait_until

from goldsearch import Collection, GoldsearchError, StoreError
from goldsearch.store.cache import Cache
from goldsearch.store.database import DisturbedError
from goldsearch.store.records import number_key

# Each commit counts up in two settings, and each read demands that they agree and never go back.
WRITER = """
import pathlib, sys
from goldsearch.store.store import Store
index, mine, seen = pathlib.Path(sys.argv[1]), 0, 0
store = Store(index)
while not (index.parent / "stop").exists():
    if sys.argv[2] == "reopening":
        del store
        store = Store(index)
    with store.writing() as batch:
        batch.set_setting("twin", batch.next_number("count"))
    mine += 1
    with store.reading() as snapshot:
        assert snapshot.setting("twin") == snapshot.setting("count") > seen
        seen = snapshot.setting("count")
    del batch, snapshot
print(mine)
"""


def start_writer(collection, manner="staying"):
    return subprocess.Popen([sys.executable, "-c", WRITER, collection.directory, manner], stdout=subprocess.PIPE)


def setting(collection, name):
    with store_of(collection).reading() as snapshot:
        return snapshot.setting(name, 0)


def size(collection):
    return (collection.directory / "data.mdb").stat().st_size


def litter(folder):
    return [path.name for path in folder.rglob("*") if path.suffix == ".part" or path.name.startswith(".")]


@pytest.fixture
def bloated(collection):
    """100 files, and the vectors of 200 more that were removed."""
    filled(collection.directory, "/a", range(300)).remove("/a/1", "/a/2")
    return collection


def test_prune_gives_space_back(bloated, cli):
    before, kept, hits = size(bloated), stored(bloated), bloated.search(picture(1))
    (bloated.directory / "data.mdb").chmod(0o640)
    assert bloated.prune(dry_run=True).freed_bytes > before / 2
    assert size(bloated) == before
    assert cli.json("prune")[0]["freed_bytes"] == before - size(bloated) > 200 * 9450
    assert (stored(bloated), bloated.search(picture(1)), bloated.check().ok) == (kept, hits, True)
    status = (bloated.directory / "data.mdb").stat()
    assert stat.S_IMODE(status.st_mode) == 0o640
    assert bloated.prune().freed_bytes == 0
    assert (bloated.directory / "data.mdb").stat().st_ino == status.st_ino
    cli.run("remove", "/a/0/1.jpg")
    assert len(bloated) == 99


def test_prune_frees_what_a_change_of_recipe_left(indexed):
    indexed.rebuild("photo", workers=1)
    report = indexed.prune()
    assert (report.pruned, report.freed_bytes > 12 * 9450) == (0, True)


def test_prune_empties_the_cache_of_pruned_pictures(collection):
    filled(collection.directory, "/a", range(2))
    (gone, _), (kept, _) = (stored(collection)[f"/a/0/{number}.jpg"] for number in range(2))
    keys = [b"thumbnail1" + gone + b"448@-1", b"verdict1" + kept + gone, b"keypoints1" + kept]
    with (cache := Cache(collection.directory)):
        for key in keys:
            cache.put(key, bytes(500_000))
    collection.remove("/a/0/0.jpg")
    assert Program(collection.directory).json("prune")[0]["freed_bytes"] > 1_000_000
    assert [cache.get(key) is not None for key in keys] == [False, False, True]


def test_no_write_is_lost_while_the_file_is_swapped(bloated, tmp_path):
    writers = [start_writer(bloated, manner) for manner in ("staying", "staying", "reopening")]
    stop, lengths, store = threading.Event(), set(), store_of(bloated)

    def read():
        while not stop.wait(0.001):
            lengths.add(len(bloated))

    (reader := threading.Thread(target=read)).start()
    try:
        for _ in range(25):
            count = setting(bloated, "count")
            wait_until(lambda: setting(bloated, "count") > count + 3)  # noqa: B023
            with store.writing() as batch:
                batch.tables["models"].put(b"ballast", bytes(1 << 20))
            with store.writing() as batch:
                batch.tables["models"].delete(b"ballast")
            assert bloated.prune().freed_bytes
        assert reader.is_alive()
    finally:
        stop.set()
        (tmp_path / "stop").touch()
        commits = [writer.communicate(timeout=30)[0] for writer in writers]
    reader.join()
    assert sum(map(int, commits)) == setting(bloated, "count")
    assert (lengths, bloated.check().ok) == ({100}, True)


def test_a_reader_finishes_on_the_old_file(bloated, cli):
    with store_of(bloated).reading() as snapshot:
        before = list(snapshot.shelved("vectors").items())
        assert cli.json("prune")[0]["freed_bytes"]
        cli.run("remove", "/a")
        assert list(snapshot.shelved("vectors").items()) == before
    assert len(bloated) == 0


@pytest.mark.parametrize("parity", [0, 1])
@pytest.mark.parametrize("step", [("goldsearch.store.swap.swap", 1), ("os.replace", 1), ("os.replace", 2)], ids=str)
def test_a_kill_at_each_step_of_the_swap(bloated, cli, step, parity):
    """This process keeps the old lock file in use, and its commit number picks one of two headers."""
    kept, store = stored(bloated), store_of(bloated)
    for _ in range(parity):
        with store.writing() as batch:
            batch.next_number("count")
    kill_at(*step, bloated.directory, "prune")
    assert litter(bloated.directory)
    assert cli.json("remove", "/a/0/1.jpg") == [{"removed": 1}]
    assert litter(bloated.directory) == []
    del kept["/a/0/1.jpg"]
    bloated.prune()
    assert (stored(bloated), bloated.check().ok, size(bloated) < 2_000_000) == (kept, True, True)


def test_a_disk_too_full_for_the_copy(tmp_path, mount):
    mount(tmp_path / "disk", "8m")
    collection = filled(tmp_path / "disk" / "index", "/a", range(300))
    collection.remove("/a/2")
    kept, cli = stored(collection), Program(collection.directory)
    (tmp_path / "disk" / "filler").write_bytes(bytes(shutil.disk_usage(tmp_path / "disk").free - 1_500_000))
    assert b"no room for a copy" in cli.run("prune").stderr
    assert b"no room for a copy" in cli.run("backup", tmp_path / "disk" / "backup", status=1).stderr
    assert (stored(collection), litter(tmp_path / "disk")) == (kept, [])
    (tmp_path / "disk" / "filler").unlink()
    assert collection.prune().freed_bytes > 100 * 9450


def test_a_copy_that_the_system_cuts_short(bloated, cli, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    cli.run("backup", tmp_path / "backup", status=1, preexec_fn=limit)
    assert (litter(tmp_path), (tmp_path / "backup").exists()) == ([], False)


def test_a_write_to_an_index_that_has_moved_is_refused(bloated, tmp_path):
    store = store_of(bloated)
    store.database.prepare_to_write()
    bloated.directory.rename(tmp_path / "moved")
    Program(tmp_path / "moved").run("prune")
    with pytest.raises(StoreError, match="moved or deleted"), store.writing():
        pass
    assert Collection(tmp_path / "moved").remove("/a/0/1.jpg") == 1


def test_a_reader_without_the_lock_file_notices_a_writer(collection, cli, monkeypatch):
    filled(collection.directory, "/a", range(3))
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda *_: False)  # the superuser may write to anything
        database = store_of(collection).database
    with database.reading_to_copy():
        pass
    with pytest.raises(DisturbedError), database.reading_to_copy():
        cli.run("remove", "/a/0/1.jpg")  # one commit, and one for the derived files


def test_a_backup_beside_a_writer_is_whole_and_private(bloated, cli, tmp_path):
    writer, backup = start_writer(bloated), Collection(tmp_path / "new" / "backup")
    try:
        wait_until(lambda: setting(bloated, "count"))
        [report] = cli.json("backup", backup.directory)
    finally:
        (tmp_path / "stop").touch()
        writer.communicate()
    assert (report["files"], report["replaced"]) == (100, False)
    assert 0 < setting(backup, "count") == setting(backup, "twin") < setting(bloated, "count")
    assert not any(path.stat().st_mode & 0o077 for path in [backup.directory, *backup.directory.rglob("*")])
    assert (stored(backup), backup.search(picture(1))) == (stored(bloated), bloated.search(picture(1)))
    assert (backup.check().ok, backup.check().repaired) == (True, [])


def test_a_backup_replaces_only_its_own(bloated, photos, tmp_path):
    backup = Collection(tmp_path / "backup")
    backup.directory.mkdir()
    assert not bloated.backup(backup.directory).replaced
    backup.search(picture(1))
    filled(bloated.directory, "/b", range(500, 550)).rebuild()
    assert bloated.backup(backup.directory).replaced
    assert (stored(backup), litter(tmp_path)) == (stored(bloated), [])
    assert sorted(os.listdir(backup.directory / "derived")) == sorted(os.listdir(bloated.directory / "derived"))

    other = filled(tmp_path / "other", "/c", [1])
    with pytest.raises(GoldsearchError, match="not a backup of this one"):
        other.backup(backup.directory)
    with store_of(bloated).writing() as batch:
        batch.shelved("vectors").put(number_key(1), b"rot")
    with pytest.raises(StoreError, match="earlier backup is kept"):
        bloated.backup(backup.directory)
    backup.remove("/b")
    before = dump(backup), dump(other)
    for target, cause in [
        (backup.directory, "changed since"),
        (other.directory, "not a backup"),
        (photos, "not empty"),
        (photos / "0.jpg", "not a folder"),
        (bloated.directory / "inside", "outside the index"),
        ("", "empty"),
    ]:
        with pytest.raises(GoldsearchError, match=cause):
            bloated.backup(target)
    assert (dump(backup), dump(other)) == before


def test_a_killed_backup_leaves_the_earlier_one_or_none(bloated, tmp_path):
    backup = Collection(tmp_path / "backup")
    kill_at("os.rename", 1, bloated.directory, "backup", backup.directory)
    assert (backup.directory.exists(), len(litter(tmp_path))) == (False, 1)
    bloated.backup(backup.directory)
    bloated.remove("/a/0/1.jpg")
    for call, files in [(1, 100), (2, 99)]:
        kill_at("os.replace", call, bloated.directory, "backup", backup.directory)
        assert len(backup) == files
    bloated.backup(backup.directory)
    assert (stored(backup), litter(tmp_path)) == (stored(bloated), [])
