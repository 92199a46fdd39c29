"""Kills, full disks, damage and company, all for real."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from stores import dump, filled, kill_at
from support import Program, counts, picture, searchable, store_of, wait_until, write_pictures

from goldsearch import Collection, GoldsearchError, StoreError
from goldsearch.concepts.sidecars import write_sidecar
from goldsearch.export import replacing
from goldsearch.indexing.lock import run_lock
from goldsearch.media.fingerprint import DIGEST_BYTES, digest_of
from goldsearch.search import sealed
from goldsearch.store import verify
from goldsearch.store.records import number_key

# The real program, committing far more often, so that kills land in and between commits.
EAGER = "from goldsearch.indexing import pipeline as p; p._BATCH_FILES = 3; from goldsearch.cli.app import main; main()"


def start_eager(index, *words):
    command = [sys.executable, "-c", EAGER, *words, "--index", index]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True)


def committed(index):
    try:
        return len(Collection(index))
    except StoreError as error:
        assert "there is no index" in str(error)
        return 0


def test_media_is_never_touched(cli, photos, tmp_path):
    def state():
        files = (path for path in photos.rglob("*") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in files}

    (photos / "broken.jpg").write_bytes(b"not a picture")
    before, query = state(), photos / "0.jpg"
    for words in [
        ("search", query, "--in", photos),
        ("remove", photos / "trip"),
        ("prune",),
        ("rebuild", "--recipe", "photo"),
        ("check",),
        ("export", tmp_path / "out.npz"),
        ("remove", photos),
    ]:
        cli.run(*words)
    cli.run("export", query, status=2)
    assert state() == before


def test_kill_9_in_a_loop(tmp_path):
    index, paths = tmp_path / "index", write_pictures(tmp_path / "photos", range(500), size=(64, 48))
    draw, kept, interrupted = random.Random(0), 0, 0
    for attempt in range(14):
        process = start_eager(index, "index", tmp_path / "photos")
        if attempt < 4:
            time.sleep(draw.uniform(0.1, 0.4))  # around the creation of the store
        else:
            wait_until(lambda: committed(index) > kept or process.poll() is not None)  # noqa: B023
            time.sleep(draw.uniform(0, 0.02))
        kept = committed(index)
        interrupted += process.poll() is None
        process.kill() if attempt % 2 or process.returncode is not None else os.killpg(process.pid, signal.SIGKILL)
        assert process.communicate()[1] in (b"", b"Files: 500 unchanged.\n") or process.returncode == 0
        assert committed(index) >= kept
        if kept := committed(index):
            assert len(searchable(Collection(index))) == kept
    assert interrupted >= 6
    assert Collection(index).index(tmp_path / "photos").described == 500 - kept
    assert set(searchable(Collection(index))) == set(paths)
    assert Collection(index).check().ok


@pytest.mark.parametrize("words", [("rebuild",), ("rebuild", "--recipe", "photo")])
def test_kill_9_during_a_rebuild(indexed, words):
    before = searchable(indexed)
    started = time.monotonic()
    assert start_eager(indexed.directory, *words).wait() == 0
    duration = time.monotonic() - started
    for share in (0.5, 0.6, 0.7, 0.8, 0.9, 0.95):
        process = start_eager(indexed.directory, *words)
        time.sleep(share * duration)
        process.kill()
        process.communicate()
        assert searchable(Collection(indexed.directory)) == before
    assert indexed.check().ok


def test_ctrl_c_ends_quietly(tmp_path):
    write_pictures(tmp_path / "photos", range(600), size=(64, 48))
    process = start_eager(tmp_path / "index", "index", tmp_path / "photos")
    wait_until(lambda: committed(tmp_path / "index"))
    os.killpg(process.pid, signal.SIGINT)
    assert b"Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert Collection(tmp_path / "index").info().skipped == []


def test_a_full_disk(photos, tmp_path, mount):
    mount(tmp_path / "disk", "4m")
    cli, filler = Program(tmp_path / "disk" / "index"), tmp_path / "disk" / "filler"

    def fill():
        with pytest.raises(OSError, match="No space"), filler.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(4096))

    fill()
    assert b"No space" in cli.run("index", photos, status=1).stderr
    filler.unlink()
    cli.run("index", photos)
    write_pictures(photos, range(20, 60))
    shutil.rmtree(cli.index / "derived")
    fill()
    assert b"disk is full" in cli.run("index", status=1).stderr
    assert len(cli.json("search", photos / "0.jpg", "--top", 99)) == 12
    filler.unlink()
    assert cli.json("index")[0]["added"] == 40
    assert cli.json("check")[0]["ok"]


def test_a_write_that_the_system_cuts_short(indexed, cli, photos):
    """The same as a full disk, for users who may not mount one."""
    write_pictures(photos, range(20, 60))
    limit = (cli.index / "data.mdb").stat().st_size + 50_000
    cli.run("index", status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert len(searchable(indexed)) >= 12
    indexed.index()
    assert (len(indexed), indexed.check().ok) == (52, True)


def test_readers_work_beside_a_writer(indexed, photos):
    write_pictures(photos / "new", range(100, 700), size=(64, 48))
    writer, seen = start_eager(indexed.directory, "index"), []
    while writer.poll() is None:
        hits = indexed.search(photos / "0.jpg", top=1000)
        assert hits[0].path == photos / "0.jpg"
        seen.append(len(hits))
    assert (writer.returncode, seen) == (0, sorted(seen))
    assert any(12 < count < 612 for count in seen)
    assert len(searchable(indexed)) == 612


def test_a_reader_needs_neither_lock(indexed, cli, photos):
    shutil.rmtree(indexed.directory / "derived")
    store = store_of(indexed)
    with run_lock(store, "index"), store.writing():
        assert len(cli.json("search", photos / "0.jpg")) == 10
        assert cli.json("info")[0]["files"] == 12


def test_a_second_run_says_whom_it_waits_for(indexed, cli):
    with run_lock(store_of(indexed), "index"):
        second = cli.start("index")
        assert f"process {os.getpid()}".encode() in second.stderr.readline()
        assert second.poll() is None
    assert b"12 unchanged" in second.communicate(timeout=60)[1]


def test_a_reader_follows_a_store_that_outgrows_its_map(indexed, photos):
    grow = (
        "import pathlib, sys; from goldsearch.store.store import Store; store = Store(pathlib.Path(sys.argv[1]))\n"
        "for n in range(6):\n"
        "    with store.writing() as batch: batch.tables['models'].put(bytes([n]), bytes(100 << 20))"
    )
    subprocess.run([sys.executable, "-c", grow, indexed.directory], check=True)
    assert indexed.search(photos / "0.jpg")[0].score == 1
    shutil.rmtree(indexed.directory)


@pytest.mark.parametrize("suffix", [".faiss", ".pca"])
@pytest.mark.parametrize("damage", ["deleted", "truncated", "flipped"])
def test_damaged_derived_files_are_rebuilt(indexed, suffix, damage):
    def spoil():
        [path] = (indexed.directory / "derived").glob(f"*{suffix}")
        data = path.read_bytes()
        path.unlink()
        if damage != "deleted":
            path.write_bytes(data[: len(data) // 2] if damage == "truncated" else data[:-1] + bytes([data[-1] ^ 1]))

    expected = indexed.search(picture(3))
    spoil()
    assert Collection(indexed.directory).search(picture(3)) == expected
    assert indexed.check().repaired == []
    spoil()
    assert indexed.check().repaired == ["the PCA and the FAISS index"]
    assert indexed.check().repaired == []


def test_check_finds_a_rotten_vector_and_the_next_scan_replaces_it(indexed, cli):
    with store_of(indexed).writing() as batch:
        vectors = batch.shelved("vectors")
        vectors.put(number_key(3), vectors.get(number_key(3))[:-9] + b"bit rot!!")
        batch.tables["links"].delete(next(batch.tables["links"].keys()))
    [report] = cli.json("check", status=1)
    assert "links" in report["repaired"][0]
    assert "1 picture" in report["problems"][0]
    assert counts(indexed.index()) == {"unchanged": 12, "described": 1}
    assert (indexed.check().ok, len(searchable(indexed))) == (True, 12)


def test_a_scan_goes_on_when_a_deleted_labelled_picture_has_lost_its_vector(indexed, photos):
    indexed.mark_distinct(photos / "0.jpg", photos / "1.jpg")
    with store_of(indexed).writing() as batch:
        [row] = batch.rows_of(digest_of((photos / "0.jpg").read_bytes()))
        batch.shelved("vectors").delete(number_key(row))
    (photos / "0.jpg").unlink()
    write_pictures(photos, [50])
    assert indexed.index().described == 1


def test_check_sweeps_many_blocks_and_mends_each_kind_of_wrong_link(tmp_path, monkeypatch):
    monkeypatch.setattr("goldsearch.store.store._BLOCK_BYTES", 200_000)
    collection = filled(tmp_path / "index", tmp_path / "photos", range(40))
    with store_of(collection).writing() as batch:
        batch.delete_file(next(batch.files(1)))
    sound = dump(collection)
    with store_of(collection).writing() as batch:
        links, unlinked = list(batch.tables["links"].keys()), next(batch.unlinked())[0]
        batch.tables["links"].delete(links[0])
        batch.tables["links"].put(unlinked + links[1][DIGEST_BYTES:])
        batch.tables["unlinked"].put(links[2][:DIGEST_BYTES])
        batch.tables["unlinked"].delete(unlinked)
    assert "links" in collection.check().repaired[0]
    assert dump(collection)["links"] == sound["links"]
    assert [digest for digest, _ in dump(collection)["unlinked"]] == [unlinked]
    with store_of(collection).writing() as batch:
        damaged = sorted(batch.digest_of(row) for row in (1, 22, 40))
        batch.shelved("vectors").put(number_key(1), b"rot")
        batch.shelved("rows").delete(number_key(22))
        batch.shelved("vectors").delete(number_key(40))
    assert verify.damaged_contents(store_of(collection)) == damaged


def test_check_deletes_what_a_killed_run_left(indexed):
    kill_at("goldsearch.search.sealed._hash", 1, indexed.directory, "rebuild")
    assert (indexed.directory / "derived" / "next.part").exists()
    assert indexed.check().ok
    assert {path.suffix for path in (indexed.directory / "derived").iterdir()} == {".pca", ".faiss"}


@pytest.mark.parametrize("rename", [1, 2])
def test_a_killed_export_leaves_no_mismatched_pair_and_the_next_clears_up(indexed, photos, tmp_path, rename):
    (tmp_path / "out").mkdir()
    vectors, paths = indexed.export(tmp_path / "out" / "all.npy")
    indexed.remove(photos / "trip")
    kill_at("os.replace", rename, indexed.directory, "export", vectors)
    assert not paths.exists() or len(np.load(paths)) == len(np.load(vectors))
    assert list(vectors.parent.glob(".*.part"))
    assert indexed.export(vectors) == sorted(vectors.parent.iterdir())


def test_of_two_writers_of_one_file_the_later_wins(tmp_path):
    with pytest.raises(GoldsearchError, match="another command"), replacing(tmp_path / "out") as earlier:
        with replacing(tmp_path / "out") as later:
            later.write(b"later")
        earlier.write(b"earlier")
    assert (tmp_path / "out").read_bytes() == b"later"


def test_a_sidecar_that_a_kill_left_empty_is_written_again(photos):
    (photos / "0.jpg.xmp").touch()
    assert b"sunset" in write_sidecar(photos / "0.jpg", ["sunset"]).read_bytes()


def test_an_array_that_fills_the_disk_says_so(tmp_path, mount):
    mount(disk := tmp_path / "disk", "16k")
    with pytest.raises(OSError, match="No space"):
        sealed.write(disk, ".pca", lambda file: np.save(file, np.zeros(100_000)))
    with pytest.raises(GoldsearchError, match="No space"), replacing(disk / "out.npy") as file:
        np.save(file, np.zeros(100_000))
    assert list(disk.iterdir()) == []


def test_a_folder_in_place_of_the_lock_file_is_named(indexed, cli):
    (lock := indexed.directory / "lock.mdb").unlink()
    lock.mkdir()
    assert str(lock).encode() in cli.run("info", status=1).stderr


@pytest.mark.parametrize("share", [0.001, 0.5, 0.9])
def test_a_truncated_store_is_an_error_and_not_a_crash(cli, photos, share):
    cli.run("index", photos)
    os.truncate(cli.index / "data.mdb", int(share * (cli.index / "data.mdb").stat().st_size))
    assert b"is damaged" in cli.run("search", photos / "0.jpg", status=1).stderr


def test_a_read_only_index_can_be_searched(cli, photos):
    cli = cli.without_privileges()
    cli.run("index", photos)
    shutil.rmtree(cli.index / "derived")
    for path in [*cli.index.iterdir(), cli.index]:
        path.chmod(0o500)
    assert cli.json("search", photos / "3.jpg")[0]["path"] == str(photos / "3.jpg")
    assert b"read-only" in cli.run("index", status=1).stderr


def test_nothing_is_unpickled(tmp_path, photos):
    script = """
import pickle, sys
def refuse(*arguments, **options):
    raise SystemExit("unpickled")
pickle.load = pickle.loads = refuse
sys.addaudithook(lambda event, _: event == "pickle.find_class" and refuse())
from goldsearch import Collection
Collection("index").index("photos")
reopened = Collection("index")
print(len(reopened.search("photos/0.jpg")), reopened.check().ok, len(reopened.export("out.npz")))
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True).stdout == b"10 True 1\n"
