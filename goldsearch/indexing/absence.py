"""Decide what became of files that a walk did not find: moved, deleted, or offline with their drive."""

import os
from collections import Counter
from contextlib import suppress

from goldsearch.indexing.report import IndexReport
from goldsearch.indexing.roots import whole
from goldsearch.indexing.survey import Cohort, Survey
from goldsearch.media.fingerprint import current_stamp
from goldsearch.store.batch import Batch
from goldsearch.store.records import ONLINE, File
from goldsearch.store.snapshot import Snapshot

_ALMOST_NONE = 0.05


def is_offline(survey: Survey, cohort: Cohort, moved: int = 0) -> bool:
    """Whether almost none of a cohort is left, counting its vanished files that only moved within its mount."""
    if survey.root.only is not None:
        # A few named files say nothing about their drive, but their folder does.
        with suppress(OSError):
            return not os.listdir(survey.root.location)
        return True
    present = survey.present[cohort]
    return present + moved <= _ALMOST_NONE * (present + len(survey.vanished[cohort]))


def needs_whole_root(survey: Survey) -> bool:
    """Whether a part of a root seems offline, and a sample of the rest does not show that it is not."""
    if survey.scope == whole(survey.root):
        return False
    for cohort in survey.vanished:
        if cohort.state == ONLINE and is_offline(survey, cohort):
            survey.call_witnesses(cohort)
    return any(is_offline(survey, cohort) for cohort in survey.vanished)


def mark_offline(batch: Batch, survey: Survey) -> None:
    """Do this before adding files: if that is interrupted, they must not pass for survivors of the old ones."""
    for cohort, files in survey.vanished.items():
        if cohort.state == ONLINE and is_offline(survey, cohort):
            outage = batch.next_number("outage")
            for file in files:
                batch.put_file(file._replace(state=outage))


def settle(batch: Batch, surveys: list[Survey], reappeared: Counter[bytes], report: IndexReport) -> None:
    """Drop the vanished files that are not offline. `reappeared` counts new paths that hold known contents."""
    whereabouts = _Whereabouts(batch, {file.key for s in surveys for files in s.vanished.values() for file in files})
    for survey in surveys:
        may_have_moved = bool(reappeared) or survey.present.total() > 0
        for cohort, files in survey.vanished.items():
            gone = files
            if is_offline(survey, cohort):
                # Files that are now on another drive do not show that this one is there.
                mounts = {file: whereabouts.mounts_holding(file, survey) for file in files if may_have_moved}
                stayed = {file for file in mounts if cohort.mount in mounts[file]}
                if is_offline(survey, cohort, len(stayed)):
                    left = {f for f in mounts if whereabouts.was_renamed(f) or (mounts[f] and f.digest in reappeared)}
                    gone = list(stayed | left)
            report.offline += len(files) - len(gone)
            for file in gone:
                batch.delete_file(file)
                if not _count_move(file, reappeared, report):
                    report.missing += 1
    # A file may also have come from a folder that this run did not scan.
    for digest in +reappeared:
        for file in list(batch.files_of(digest)):
            if whereabouts.was_renamed(file) and current_stamp(batch.location(file)) is None:
                batch.delete_file(file)
                _count_move(file, reappeared, report)


def _count_move(file: File, reappeared: Counter[bytes], report: IndexReport) -> bool:
    if reappeared[file.digest] <= 0:
        return False
    reappeared[file.digest] -= 1
    report.added -= 1
    report.moved += 1
    return True


class _Whereabouts:
    """Where else a content is to be had."""

    def __init__(self, snapshot: Snapshot, vanished: set[bytes]) -> None:
        self._snapshot, self._vanished = snapshot, vanished
        self._mounts: dict[tuple[bytes, int], set[str]] = {}
        self._latest: dict[bytes, dict[tuple[int, int], File]] = {}

    def _online(self, digest: bytes) -> list[File]:
        return [f for f in self._snapshot.files_of(digest) if f.state == ONLINE and f.key not in self._vanished]

    def was_renamed(self, file: File) -> bool:
        """The very same file is at another path. A copy on another drive would not show that."""
        if file.digest not in self._latest:
            holders = sorted(self._online(file.digest), key=lambda f: (f.stamp.status_changed, f.root))
            self._latest[file.digest] = {(f.stamp.inode, f.stamp.modified): f for f in holders}
        other = self._latest[file.digest].get((file.stamp.inode, file.stamp.modified))
        return other is not None and other.key != file.key

    def mounts_holding(self, file: File, survey: Survey) -> set[str]:
        """The mounts of the file's own root on which its content is online."""
        if (key := (file.digest, file.root)) not in self._mounts:
            self._mounts[key] = {survey.mount_of(f.path) for f in self._online(file.digest) if f.root == file.root}
        return self._mounts[key]
