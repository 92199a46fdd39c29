"""A watch follows its folders, with the system's real events."""

import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace

import pytest
from support import counts, searchable, store_of, wait_until, write_pictures

from goldsearch import Collection, GoldsearchError, describe, watching
from goldsearch.indexing import events, settling, survey, territory
from goldsearch.indexing.lock import run_lock

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc, inotify or names that are not UTF-8")


class Watcher:
    """`Collection.watch` in a thread."""

    def __init__(self, collection, *paths):
        self._reports, self._stop = queue.SimpleQueue(), threading.Event()
        self._thread = threading.Thread(target=self._run, args=(collection, paths))
        self._thread.start()

    def _run(self, collection, paths):
        try:
            for report in collection.watch(*paths, stop=self._stop, workers=1):
                self._reports.put(report)
        except Exception as error:
            self._reports.put(error)

    def next(self):
        if isinstance(report := self._reports.get(timeout=30), Exception):
            raise report
        return counts(report)

    def is_silent(self, seconds=1.2):
        time.sleep(seconds)
        return self._reports.empty()

    def close(self):
        self._stop.set()
        self._thread.join(30)
        assert not self._thread.is_alive()


@pytest.fixture
def watch(collection):
    """Starts a watch, and returns it after its first scan."""
    watchers = []

    def start(*paths, of=collection):
        watchers.append(watcher := Watcher(of, *paths))
        watcher.first = watcher.next()
        return watcher

    yield start
    for watcher in watchers:
        watcher.close()


@pytest.fixture
def events_only(monkeypatch):
    monkeypatch.setattr(territory.Territory, "sweep", lambda self: iter(()))


@pytest.fixture
def no_events(monkeypatch):
    """As on a network mount that another machine writes to."""
    monkeypatch.setattr(events.Listener, "add", lambda *_, **__: None)
    monkeypatch.setattr(watching, "_SWEEP_SECONDS", 0.2)


def online(collection):
    return {path for path, offline in searchable(collection).items() if not offline}


def test_changes_are_followed_without_walking_the_root(collection, photos, tmp_path, watch, events_only, monkeypatch):
    watcher = watch(photos)
    assert watcher.first == {"added": 12, "described": 12}
    walked, real = [], survey.walk
    monkeypatch.setattr(survey, "walk", lambda top, start, **k: walked.append(start) or real(top, start, **k))

    [new] = write_pictures(photos / "trip", [20])
    assert watcher.next() == {"added": 1, "described": 1}
    assert collection.search(new)[0].path == new
    new.rename(photos / "renamed.jpg")
    assert watcher.next() == {"moved": 1}
    (photos / "0.jpg").unlink()
    assert watcher.next() == {"missing": 1}
    (photos / "trip").rename(photos / "node_modules")
    assert watcher.next() == {"moved": 4}

    write_pictures(tmp_path / "card" / "deep", [21, 22])
    (tmp_path / "card").rename(photos / "card")
    assert watcher.next() == {"added": 2, "described": 2}
    edited, other = write_pictures(tmp_path, [23, 24])
    (photos / "card" / "deep" / "21.jpg").rename(photos / "card" / "deep" / "21.jpg~")
    edited.rename(photos / "card" / "deep" / "21.jpg")
    (photos / "node_modules" / "8.jpg").write_bytes(other.read_bytes())
    wait_until(lambda: collection.search(other)[0].path == photos / "node_modules" / "8.jpg")

    assert online(collection) == set(photos.rglob("*.jpg"))
    assert "" not in walked
    assert counts(collection.index()) == {"unchanged": 14}
    assert len(collection.info().roots) == 1


def test_nothing_is_missed_while_the_first_scan_runs(collection, photos, events_only):
    def progress(done, total):
        if total and not (photos / "30.jpg").exists():
            write_pictures(photos, [30])

    with closing(collection.watch(photos, workers=1, progress=progress)) as reports:
        assert [next(reports).added, next(reports).added] == [12, 1]


def test_a_stalled_copy_is_not_taken_for_broken_until_much_later(collection, photos, tmp_path, watch, monkeypatch):
    early, late = (path.read_bytes() for path in write_pictures(tmp_path, [20, 21]))
    (photos / "early.jpg").write_bytes(early[:2000])
    watcher = watch(photos)
    assert watcher.first == {"added": 12, "described": 12}
    (photos / "late.jpg").write_bytes(late[:2000])
    assert watcher.is_silent(1.5)
    assert collection.info().skipped == []
    (photos / "early.jpg").write_bytes(early)
    (photos / "late.jpg").write_bytes(late)
    wait_until(lambda: len(collection) == 14)
    while not watcher.is_silent(0.2):
        assert "skipped" not in watcher.next()

    monkeypatch.setattr(settling, "_QUIET_IF_BROKEN", 1.0)
    (photos / "broken.jpg").write_bytes(late[:2000])
    assert watcher.next() == {"skipped": 1}
    (photos / "broken.jpg").unlink()
    wait_until(lambda: not collection.info().skipped)


@linux_only
def test_a_file_that_is_open_for_writing_waits_even_if_it_would_decode(photos, tmp_path, watch):
    watcher = watch(photos)
    with (photos / "motion.jpg").open("wb", buffering=0) as file:
        file.write(write_pictures(tmp_path, [20])[0].read_bytes())
        assert watcher.is_silent(1.5)
    assert watcher.next() == {"added": 1, "described": 1}


def test_other_commands_work_meanwhile_and_are_heeded(collection, photos, tmp_path, watch):
    collection.index(photos, exclude="draft*", workers=1)
    watcher = watch()
    with run_lock(store_of(collection), "test", wait=False):
        write_pictures(photos, [20])
        assert watcher.is_silent()
    assert watcher.next() == {"added": 1, "described": 1}

    write_pictures(photos / "trip", [21])
    collection.remove(photos / "trip")
    for ignored in ("trip/more", "drafts", ".hidden"):
        write_pictures(photos / ignored, [22])
    [named, _] = write_pictures(tmp_path / "loose", [23, 24])
    write_pictures(tmp_path / "second", [25])
    collection.index(named, tmp_path / "second", workers=1)
    [added] = write_pictures(tmp_path / "second", [26])
    write_pictures(tmp_path / "loose", [27])
    wait_until(lambda: added in online(collection))
    shutil.copy(tmp_path / "loose" / "27.jpg", named)
    wait_until(lambda: collection.search(tmp_path / "loose" / "27.jpg")[0].similarity > 0.99)
    assert online(collection) == {*photos.glob("*.jpg"), named, *added.parent.iterdir()}


def test_only_the_named_part_of_a_root_is_followed(indexed, photos, watch):
    watcher = watch(photos / "trip")
    write_pictures(photos, [20])
    write_pictures(photos / "trip", [21])
    assert watcher.next() == {"added": 1, "described": 1}
    assert watcher.is_silent()
    assert len(indexed) == 13


def test_a_new_recipe_is_adopted(indexed, photos, watch):
    watcher = watch(photos)
    Collection(indexed.directory).rebuild(indexed.recipe.varied("flat", encoder={"ridge": 20.0}), workers=1)
    [new] = write_pictures(photos, [20])
    assert watcher.next() == {"added": 1, "described": 1}
    paths, vectors = indexed.vectors()
    vector = vectors[paths.index(new)]
    assert vector @ describe(new, indexed.recipe) > vector @ describe(new, "photo")


@pytest.mark.parametrize("where", ["the root", "inside the root"])
def test_a_drive_goes_offline_and_comes_back(collection, photos, tmp_path, watch, mount, where):
    drive = photos / "drive"
    unmount = mount(tmp_path / "disk", "2m")
    files = [drive / path.name for path in write_pictures(tmp_path / "disk", range(20, 23))]
    drive.mkdir()

    def plug_in():
        subprocess.run(["mount", "--bind", tmp_path / "disk", drive], check=True)

    try:
        if where == "the root":
            plug_in()
            watcher = watch(drive)
        else:
            watcher = watch(photos)
            plug_in()
            assert watcher.next() == {"added": 3, "described": 3}
        subprocess.run(["umount", drive], check=True)
        report = watcher.next()
        assert (report["offline"], "missing" in report) == (3, False)
        assert collection.prune().pruned == 0
        assert [searchable(collection)[file] for file in files] == [True] * 3
        write_pictures(tmp_path / "disk", [23])
        plug_in()
        wait_until(lambda: {*files, drive / "23.jpg"} <= online(collection))
        files[0].unlink()
        wait_until(lambda: files[0] not in searchable(collection))
    finally:
        subprocess.run(["umount", "--lazy", drive], capture_output=True)
        unmount()


def test_links_are_followed_as_a_scan_follows_them(collection, photos, tmp_path, watch, events_only):
    watcher = watch(photos)
    write_pictures(tmp_path / "drive", [20])
    for name, target in {"out": tmp_path / "drive", "back": photos / "trip", "up": tmp_path}.items():
        (photos / name).symlink_to(target)
    assert watcher.next() == {"added": 1, "described": 1}
    (photos / "again").symlink_to(tmp_path / "drive")
    write_pictures(tmp_path / "drive", [21])
    assert watcher.next() == {"added": 1, "described": 1}
    (photos / "again").unlink()
    (tmp_path / "drive").rename(tmp_path / "away")
    assert watcher.next()["offline"] == 2
    (tmp_path / "away").rename(tmp_path / "drive")
    wait_until(lambda: len(online(collection)) == 14)
    assert watcher.next() == {"unchanged": 2}


@linux_only
def test_names_that_are_not_utf8_stop_nothing(collection, photos, watch):
    odd = photos / "trip" / os.fsdecode(b"caf\xe9")
    write_pictures(odd, [20])
    watcher = watch(photos)
    (photos / "0.jpg").rename(photos / os.fsdecode(b"\xff.jpg"))
    for seed, folder in enumerate([odd, photos, photos / "trip", photos / "plain"], 21):
        write_pictures(folder, [seed])
    wait_until(lambda: online(collection) == set(photos.rglob("*.jpg")))
    while not watcher.is_silent(0.2):
        watcher.next()
    assert watcher.is_silent()


def test_changes_are_found_without_any_event(collection, photos, watch, no_events, monkeypatch):
    monkeypatch.setattr(territory, "_CLOCK_GRAIN", 0.05)
    watcher = watch(photos)
    write_pictures(photos / "trip" / "new", [20])
    assert watcher.next() == {"added": 1, "described": 1}
    (photos / "0.jpg").unlink()
    assert watcher.next() == {"missing": 1}
    monkeypatch.setattr(territory, "_LEAST_LOOK_INTERVAL", 0.5)
    (photos / "1.jpg").write_bytes((photos / "2.jpg").read_bytes())
    assert watcher.next() == {"changed": 1}


def test_an_index_inside_the_folder_causes_no_scans(photos, watch):
    inside = Collection(photos / "index")
    watcher = watch(photos, of=inside)
    write_pictures(photos, [20])
    assert watcher.next() == {"added": 1, "described": 1}
    holder = (photos / "index" / "run.holder").stat().st_mtime_ns
    assert watcher.is_silent(1.5)
    assert (photos / "index" / "run.holder").stat().st_mtime_ns == holder
    shutil.rmtree(photos / "index")
    with pytest.raises(GoldsearchError, match="is gone"):
        watcher.next()


def test_a_full_disk_is_outlasted(photos, tmp_path, watch, mount, caplog):
    mount(tmp_path / "small", "8m")
    cramped = Collection(tmp_path / "small" / "index")
    watch(photos, of=cramped)
    subprocess.run(["dd", "if=/dev/zero", f"of={tmp_path}/small/filler", "bs=4k"], capture_output=True)
    write_pictures(photos, range(20, 40))
    wait_until(lambda: "disk is full" in caplog.text)
    (tmp_path / "small" / "filler").unlink()
    wait_until(lambda: len(cramped) == 32)


def test_stop_ends_the_wait_for_the_lock(indexed, photos, caplog):
    with run_lock(store_of(indexed), "test"), closing(Watcher(indexed, photos)):
        wait_until(lambda: "Waiting for `test`" in caplog.text)


@linux_only
def test_a_burst_that_overflows_the_queue_of_events_loses_nothing(cli, collection, photos):
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        queued = int(limit.read())
    if queued > 100_000:
        pytest.skip("the queue is too long to fill")
    with cli.start("index", photos, "--watch", "--json", "--workers", 1) as process:
        try:
            assert json.loads(process.stdout.readline())["added"] == 12
            process.send_signal(signal.SIGSTOP)
            for number in range(queued):
                (photos / f"{number % 2}.txt").touch()
            for number in range(2000):
                shutil.copy(photos / "0.jpg", photos / "trip" / f"copy{number}.jpg")
            process.send_signal(signal.SIGCONT)
            wait_until(lambda: len(collection) == 2012)
            process.terminate()
            assert process.wait(30) == 0
        finally:
            process.kill()


@linux_only
def test_too_few_watches_are_reported_and_made_up_for(cli, photos):
    limited = ("unshare", "-Ur", "sh", "-c", 'echo 1 > /proc/sys/user/max_inotify_watches && exec "$@"', "-")
    if not shutil.which("unshare") or subprocess.run([*limited, "true"], capture_output=True).returncode:
        pytest.skip("there are no user namespaces, in which to lower the limit")
    with replace(cli, prefix=limited).start("index", photos, "--watch", "--json", "--no-video") as process:
        try:
            assert b"watch limit reached" in process.stderr.readline()
            assert b"Watching" in process.stderr.readline()
            write_pictures(photos / "trip", [20])
            assert any(json.loads(line)["added"] == 1 for line in process.stdout)
            process.send_signal(signal.SIGINT)
            assert (process.wait(30), process.stderr.read().strip()) == (130, b"")
        finally:
            process.kill()
