"""Random histories of a disk and of what is done to its index, with the collection held to a simple model.

`HISTORIES=500 pytest tests/test_random_histories.py` looks further.
"""

import io
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from support import picture

from goldsearch import Collection, updating
from goldsearch.indexing.describing import description_of

FOLDERS = ("a", "a/x", "a/x/y", "b", "b/z")
ANCHORS = {"a/anchor.bmp": 100, "b/anchor.bmp": 101}
"""These keep each root from looking like an unplugged drive."""

seeds = st.integers(0, 9)
places = st.builds("{}/{}.bmp".format, st.sampled_from(FOLDERS), st.integers(0, 2))
picks = st.integers(0, 20)


@cache
def data(seed):
    stream = io.BytesIO()
    picture(seed, (32, 24)).save(stream, "BMP")
    return stream.getvalue()


class InProcess:
    """Spares each of the many scans the start of a worker."""

    capacity = 1

    def __init__(self, recipe, *_):
        self.describe = lambda path: description_of(path, recipe)

    def close(self):
        pass


def picked(paths, pick):
    return sorted(paths)[pick % len(paths)]


def is_within(path, folder):
    return f"{path}/".startswith(f"{folder}/")


class History(RuleBasedStateMachine):
    """The model: which picture each path holds on the disk and in the index, and what is kept of each picture."""

    def __init__(self):
        super().__init__()
        self.top = Path(tempfile.mkdtemp()).resolve()
        self.collection, self.reader = Collection(self.top / "index"), Collection(self.top / "index")
        self.disk, self.indexed, self.described, self.labels = {}, {}, set(), {}
        self.removed, self.is_unplugged, self.merges = set(), False, 0
        for path, seed in (ANCHORS | {"a/0.bmp": 0, "a/x/0.bmp": 1, "b/0.bmp": 2}).items():
            self.write(path, seed)
        self.scan_and_count("a", "b")

    def teardown(self):
        try:
            report = self.collection.check()
            assert (report.repaired, report.problems) == ([], [])
        finally:
            shutil.rmtree(self.top)

    def can_reach(self, path):
        return not (self.is_unplugged and is_within(path, "b"))

    def real(self, path):
        """An unplugged drive can still be written to, on another machine."""
        return self.top / (path if self.can_reach(path) else f"away{path[1:]}")

    def loose_files(self):
        return [path for path in self.disk if not path.endswith("anchor.bmp")]

    def current_files(self):
        return [path for path, seed in self.indexed.items() if self.disk.get(path) == seed and self.can_reach(path)]

    @rule(path=places, seed=seeds)
    def write(self, path, seed):
        self.real(path).parent.mkdir(parents=True, exist_ok=True)
        (self.top / "saving").write_bytes(data(seed))
        (self.top / "saving").replace(self.real(path))
        self.disk[path] = seed

    @precondition(loose_files)
    @rule(pick=picks, seed=seeds)
    def edit_in_place_keeping_size_and_time(self, pick, seed):
        path = picked(self.loose_files(), pick)
        before = self.real(path).stat()
        while self.real(path).stat().st_ctime_ns == before.st_ctime_ns:
            self.real(path).write_bytes(data(seed))
            os.utime(self.real(path), ns=(before.st_atime_ns, before.st_mtime_ns))
        self.disk[path] = seed

    @precondition(loose_files)
    @rule(pick=picks, target_path=places)
    def move(self, pick, target_path):
        source = picked(self.loose_files(), pick)
        self.real(target_path).parent.mkdir(parents=True, exist_ok=True)
        self.real(source).replace(self.real(target_path))
        self.disk[target_path] = self.disk.pop(source)

    @precondition(lambda self: self.real("a/x").exists() and not self.real("b/z").exists())
    @rule()
    def move_a_folder(self):
        self.real("a/x").rename(self.real("b/z"))
        self.disk = {path.replace("a/x/", "b/z/"): seed for path, seed in self.disk.items()}

    @precondition(loose_files)
    @rule(pick=picks)
    def delete(self, pick):
        self.real(path := picked(self.loose_files(), pick)).unlink()
        del self.disk[path]

    @rule(leaves_mount_point=st.booleans())
    def unplug_or_plug_in(self, leaves_mount_point):
        before, self.is_unplugged = self.real("b"), not self.is_unplugged
        before.replace(self.real("b"))
        if self.is_unplugged and leaves_mount_point:
            before.mkdir()

    def scan_and_count(self, *folders):
        def is_scanned(path):
            return self.can_reach(path) and (not folders or any(is_within(path, folder) for folder in folders))

        seen = {path: seed for path, seed in self.disk.items() if is_scanned(path) and path not in self.removed}
        report = self.collection.index(*(self.top / folder for folder in folders))
        assert (report.described, report.skipped) == (len(set(seen.values()) - self.described), [])
        self.indexed = {path: seed for path, seed in self.indexed.items() if not is_scanned(path)} | seen
        self.described |= set(seen.values())
        # A file that came from beyond the scan may be recognised, and then leaves its old path.
        held = {path.relative_to(self.top).as_posix() for path in self.collection.vectors()[0]}
        for path, seed in list(self.indexed.items()):
            if path not in held and self.disk.get(path) != seed and seed in self.indexed_elsewhere(path):
                del self.indexed[path]

    def indexed_elsewhere(self, path):
        return {seed for other, seed in self.indexed.items() if other != path}

    @rule()
    def scan(self):
        self.scan_and_count()

    @rule(folder=st.sampled_from(FOLDERS))
    def scan_one_folder(self, folder):
        if self.can_reach(folder) and any(is_within(path, folder) for path in self.current_files()):
            self.scan_and_count(folder)

    @rule(pick=picks)
    def remove(self, pick):
        if files := set(self.current_files()) & set(self.loose_files()):
            path = picked(files, pick)
            assert self.collection.remove(self.top / path) == 1
            self.removed.add(path)
            del self.indexed[path]

    @rule(pick=picks, answer=st.booleans())
    def label(self, pick, answer):
        seed = self.indexed[path := picked(self.current_files(), pick)]
        # A concept cannot be trained without a positive example.
        if seed != ANCHORS["a/anchor.bmp"]:
            said = {"yes": [self.top / "a/anchor.bmp"], "no": []}
            said["yes" if answer else "no"].append(self.top / path)
            self.collection.concepts.train("thing", **said)
            self.labels |= {ANCHORS["a/anchor.bmp"]: True, seed: answer}

    @rule()
    def prune(self):
        spare = self.described - set(self.indexed.values())
        report = self.collection.prune()
        assert (report.pruned, report.kept) == (len(spare - self.labels.keys()), len(spare & self.labels.keys()))
        self.described -= spare - self.labels.keys()

    @rule(seed=seeds, is_labelled=st.booleans())
    def merge(self, seed, is_labelled):
        self.merges += 1
        folder, other = f"other{self.merges}", Collection(self.top / f"index{self.merges}")
        files = {f"{folder}/anchor.bmp": 200 + self.merges, f"{folder}/0.bmp": seed}
        for path, held in files.items():
            self.write(path, held)
        other.index(self.top / folder)
        if is_labelled:
            other.concepts.train("thing", yes=self.top / folder / "0.bmp")
            self.labels.setdefault(seed, True)
        assert self.collection.merge(other.directory).added == len(files)
        self.indexed |= files
        self.described |= set(files.values())

    @rule(loses_derived_files=st.booleans())
    def refit(self, loses_derived_files):
        if loses_derived_files:
            shutil.rmtree(self.collection.directory / "derived")
        assert self.collection.rebuild() == 0

    @invariant()
    def each_file_is_found_with_its_own_picture(self):
        held = sorted(set(self.indexed.values()))
        for seed, hits in zip(held, self.reader.search_each(map(data, held), top=100), strict=True):
            found = {hit.path.relative_to(self.top).as_posix(): hit for hit in hits}
            assert {path: hit.similarity == 1 for path, hit in found.items()} == {
                path: other == seed for path, other in self.indexed.items()
            }
            assert all(hit.offline for path, hit in found.items() if not self.can_reach(path))

    @invariant()
    def no_vector_and_no_label_is_lost(self):
        info, labels = self.reader.info(), self.reader.concepts.labels()
        assert (info.files, info.pictures + info.missing) == (len(self.indexed), len(self.described))
        for seed in self.labels.keys() & self.indexed.values():
            paths = [self.top / path for path, held in self.indexed.items() if held == seed]
            assert {"thing": self.labels[seed]} in [labels.get(path) for path in paths]


def test_the_collection_agrees_with_the_model(monkeypatch):
    monkeypatch.setattr(updating, "WorkerPool", InProcess)
    histories = int(os.environ.get("HISTORIES", "12"))
    run_state_machine_as_test(History, settings=settings(max_examples=histories, stateful_step_count=40))
