"""Join what users have said: labels, and verdicts on pairs. An answer that the target has always stays."""

from pathlib import Path
from typing import NamedTuple

from goldsearch.concepts.labelling import SetNumbering, revise
from goldsearch.media.fingerprint import DIGEST_BYTES
from goldsearch.merging.contents import path_of
from goldsearch.merging.report import LabelConflict, MergeReport
from goldsearch.store import labels as stored
from goldsearch.store.batch import Batch
from goldsearch.store.labels import ConceptRecord, Labels, LabelSet
from goldsearch.store.snapshot import Snapshot


class Teachings(NamedTuple):
    """Some of a source's labels, with all that they refer to."""

    concepts: dict[str, ConceptRecord]
    sets: dict[int, LabelSet]
    labels: dict[bytes, Labels]


def teachings_of(snapshot: Snapshot, digests: list[bytes]) -> Teachings:
    labels = {digest: stored.labels_of(snapshot, digest) for digest in digests}
    return Teachings(stored.concept_records(snapshot), stored.label_sets(snapshot), labels)


def join_labels(batch: Batch, theirs: Teachings, source: Path, report: MergeReport) -> None:
    """Each concept that this bears on becomes stale, and is trained again at its next use."""
    records, old_sets = stored.concept_records(batch), stored.label_sets(batch)
    touched = theirs.concepts.keys() - records.keys()
    for key in touched:
        records[key] = theirs.concepts[key]._replace(trained="")
        stored.put_concept(batch, key, records[key])
    numbering = SetNumbering(batch)
    numbers = {number: numbering.number_of(label_set) for number, label_set in theirs.sets.items()}
    sets = stored.label_sets(batch)
    touched.update(key for number, one in sets.items() if one != old_sets.get(number) for key in one.keys)
    for digest, labels in theirs.labels.items():
        ours = stored.labels_of(batch, digest)
        known = ours.resolved(sets)
        for key, answer in labels.resolved(theirs.sets).items():
            if known.get(key, answer) != answer:
                path = Path(path_of(batch, digest))
                report.conflicts.append(LabelConflict(path, records[key].name, known[key], source))
        said = ours.said | {key: answer for key, answer in labels.said.items() if key not in known}
        joined = Labels(said, sorted({*ours.sets, *(numbers[number] for number in labels.sets)}))
        if gained := joined.resolved(sets).keys() - known.keys():
            stored.put_labels(batch, digest, joined)
            touched |= gained
            report.labelled += 1
    if touched:
        revise(batch, touched, {})


def pair_of(key: bytes) -> tuple[bytes, bytes]:
    return key[:DIGEST_BYTES], key[DIGEST_BYTES:]


def join_verdicts(batch: Batch, entries: list[tuple[bytes, bytes]], report: MergeReport) -> None:
    verdicts = batch.tables["verdicts"]
    for key, value in entries:
        if key not in verdicts:
            first, second = pair_of(key)
            verdicts.put(first + second, value)
            verdicts.put(second + first, value)
            report.verdicts += 1
