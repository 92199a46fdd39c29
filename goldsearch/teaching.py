"""Change labels, and bring the models that depend on them up to date."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from goldsearch.concepts.intake import Memory, restore_examples, take_in
from goldsearch.concepts.labelling import apply_lesson, retract
from goldsearch.concepts.learning import Syllabus, learn, syllabus
from goldsearch.concepts.lessons import Lesson
from goldsearch.concepts.scoring import all_scores
from goldsearch.concepts.training import Trained
from goldsearch.errors import ConceptError, ImageError
from goldsearch.indexing.reach import files_at, spellings
from goldsearch.indexing.report import Progress, Skipped, no_progress
from goldsearch.media.fingerprint import fingerprint
from goldsearch.media.walk import pictures_in, relative_to
from goldsearch.store.store import Store


def teach(store: Store, lesson: Lesson, progress: Progress) -> tuple[list[str], Trained, list[Skipped]]:
    """Record a lesson and train its concepts. If it cannot be used, no label and no model changes."""
    store.database.require_writable()
    restore_examples(store, progress)
    digests, failures = take_in(store, (statement.path for statement in lesson.statements), progress)
    for statement in lesson.statements:
        if statement.origin and statement.path in failures:
            raise ConceptError(f"{statement.origin}: {statement.path}: {failures[statement.path]}")
    with store.writing() as batch:
        plan = syllabus(batch, apply_lesson(batch, lesson, digests))
    skipped = [Skipped(Path(path), str(error)) for path, error in sorted(failures.items())]
    return list(plan.targets), _learn_and_score(store, plan), skipped


def _learn_and_score(store: Store, plan: Syllabus) -> Trained:
    trained = learn(store, plan)
    for _ in all_scores(store, list(plan.targets)):
        pass  # they are saved on the way, so that the first `find` is as quick as the rest
    return trained


def catch_up(store: Store, stale: set[str], *, needed: Collection[str]) -> None:
    """Train stale concepts together. One that cannot be trained holds up only those who need it."""
    store.database.require_writable()
    restore_examples(store, no_progress)
    with store.reading() as snapshot:
        try:
            plan = syllabus(snapshot, stale)
        except ConceptError:
            plan = syllabus(snapshot, stale.intersection(needed))
    _learn_and_score(store, plan)


def unlabel(store: Store, key: str, paths: Sequence[str | os.PathLike[str]]) -> int:
    digests = [digest for path in paths for digest in _contents_at(store, spellings(path)[0])]
    restore_examples(store, no_progress)
    with store.writing() as batch:
        count = retract(batch, key, digests)
        try:
            plan = syllabus(batch, [key])
        except ConceptError as error:
            raise ConceptError(f"without these labels {error}. `concept remove` deletes a whole concept") from None
    if count:
        _learn_and_score(store, plan)
    return count


def _contents_at(store: Store, path: str) -> set[bytes]:
    """The contents that are, or last were, at or below a path."""
    with store.reading() as snapshot:
        memory = Memory(snapshot)
        digests = {file.digest for file in files_at(snapshot, path)}
        digests |= {digest for seen, digest in memory.last_seen.items() if relative_to(path, seen) is not None}
        unread = [p for p in (pictures_in(path) if os.path.isdir(path) else [path]) if not memory.digest_at(p)]
    for picture in unread:
        with suppress(ImageError):
            digests.add(fingerprint(picture)[1])
    if not digests and not os.path.exists(path):
        raise ConceptError(f"{path} does not exist, and is not in the index")
    return digests
