"""Write lessons into the store, and take labels out again. Each change makes the concepts' models stale."""

from collections.abc import Iterable

from goldsearch.concepts.lessons import Lesson, Statement
from goldsearch.errors import ConceptError
from goldsearch.store import labels as stored
from goldsearch.store.batch import Batch
from goldsearch.store.labels import ConceptRecord, Labels, LabelSet


def apply_lesson(batch: Batch, lesson: Lesson, digests: dict[str, bytes]) -> set[str]:
    """Record the statements whose paths have a digest. Return the keys of the concepts that this bears on."""
    by_content: dict[bytes, list[Statement]] = {}
    for statement in lesson.statements:
        if statement.path in digests:
            by_content.setdefault(digests[statement.path], []).append(statement)
    sets = SetNumbering(batch)
    for digest, statements in by_content.items():
        labels, said = stored.labels_of(batch, digest), _agreed(statements, lesson)
        for label_set in {statement.others_are_absent for statement in statements if statement.others_are_absent}:
            if label_set.from_folders:
                # A picture that has been moved to another class's folder no longer shows the first.
                labels.said = {key: answer for key, answer in labels.said.items() if key not in label_set.keys}
            else:
                labels.said = {k: v for k, v in labels.said.items() if v is not None or k not in label_set.keys}
                said = {k: v for k, v in said.items() if v or labels.said.get(k) or k not in label_set.keys}
            labels.sets = sorted({*labels.sets, sets.number_of(label_set)})
        labels.said |= said
        stored.put_labels(batch, digest, labels)
    touched = set(lesson.names) | sets.widened
    revise(batch, touched, lesson.names)
    return touched


def _agreed(statements: list[Statement], lesson: Lesson) -> dict[str, bool]:
    """What several statements about one content say together."""
    said: dict[str, bool] = {}
    speakers: dict[str, Statement] = {}
    for statement in statements:
        for key, answer in statement.said.items():
            first = speakers.setdefault(key, statement)
            if said.setdefault(key, answer) != answer:
                same = "" if first.path == statement.path else f", being the same picture as {first.path},"
                where = f"{statement.origin}: " if statement.origin else ""
                raise ConceptError(f"{where}{statement.path}{same} is given as both yes and no for {lesson.names[key]}")
    return said


class SetNumbering:
    """Finds or stores label sets by number."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self._sets = batch, stored.label_sets(batch)
        self._numbers: dict[LabelSet, int] = {}
        self.widened: set[str] = set()

    def number_of(self, label_set: LabelSet) -> int:
        if label_set not in self._numbers:
            wanted = self._joined(label_set) if label_set.from_folders else label_set
            number = next((n for n, known in self._sets.items() if known == wanted), len(self._sets) + 1)
            self._put(number, wanted)
            self._numbers[label_set] = number
        return self._numbers[label_set]

    def _joined(self, classes: LabelSet) -> LabelSet:
        """Class folders that share a class with earlier ones extend them: all the classes exclude each other."""
        related = [n for n, known in self._sets.items() if known.from_folders and known.keys & classes.keys]
        joined = LabelSet(classes.keys.union(*(self._sets[number].keys for number in related)), from_folders=True)
        for number in related:
            self._put(number, joined)
        self.widened |= joined.keys
        return joined

    def _put(self, number: int, label_set: LabelSet) -> None:
        self._sets[number] = label_set
        stored.put_label_set(self._batch, number, label_set)


def revise(batch: Batch, keys: Iterable[str], names: dict[str, str]) -> None:
    records, revision = stored.concept_records(batch), batch.next_number("revision")
    for key in keys:
        record = records.get(key) or ConceptRecord(names[key], revision)
        stored.put_concept(batch, key, record._replace(revision=revision))


def retract(batch: Batch, key: str, digests: Iterable[bytes]) -> int:
    """Take back whatever is said of these contents for one concept. Return how many had such a label."""
    sets, count = stored.label_sets(batch), 0
    for digest in set(digests):
        labels = stored.labels_of(batch, digest)
        if key in labels.resolved(sets):
            count += 1
            labels.said.pop(key, None)
            if key in labels.resolved(sets):
                labels.said[key] = None
            stored.put_labels(batch, digest, labels if labels.resolved(sets) else Labels())
    revise(batch, [key] if count else [], {})
    return count


def forget(batch: Batch, key: str) -> None:
    """Delete a concept with its labels. Its pictures stay negatives of the concepts they were labelled beside."""
    for number, label_set in stored.label_sets(batch).items():
        if key in label_set.keys:
            stored.put_label_set(batch, number, label_set._replace(keys=label_set.keys - {key}))
    sets = stored.label_sets(batch)
    for digest, labels in list(stored.all_labels(batch)):
        answer = labels.said.pop(key, "absent")
        if not labels.resolved(sets):
            stored.put_labels(batch, digest, Labels())
        elif answer != "absent":
            stored.put_labels(batch, digest, labels)
    stored.delete_concept(batch, key)
