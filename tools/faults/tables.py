"""Mutated label tables. Each trains concepts whose labels can be exported, or is refused and changes no label."""

from functools import partial
from pathlib import Path

from faults.batches import try_each
from faults.mutation import mutated
from faults.trial import Trial, require
from faults.world import World
from goldsearch import Collection, ConceptError

_MUTANTS = 2000
_TABLES = [
    "path,labels\n11.jpg,sun;sea\n12.jpg,sea\n13.jpg,\ntrip/1.jpg,sun\n",
    "path,sun,sea\n11.jpg,yes,yes\n12.jpg,?,x\n13.jpg,no,no\ntrip/1.jpg,1,\n",
    '\ufeffTrip\r\n\r\n"file";"note";"tags"\r\n"11.JPG";"a ""b""";"Été"\r\n# none\r\n"trip\\2.jpg";"";"=sea"\r\n',
    "11.jpg\tsun\n12.jpg\tsea\n11.jpg\tsky\n13.jpg\tsea\n",
]
_WORDS = [
    *(word.encode() for word in ('"', ",", ";", "|", "\t", "\n", "\r", "\0", "?", "yes", "no", "../", "/", "~", "~x/")),
    *(word.encode() for word in ("\\", "#", "'", "=", " ", "\u2028", "\x1b[2J", "\ufeff", "ß", "İ", "path", "labels")),
    *(b"\xff", b"\xed\xa0\x80", b"x" * 300, b"x" * 200_000, b"a/" * 3000, b"," * 3000),
]


def run(world: World, trial: Trial) -> None:
    """The tables lie among the pictures, so that most of their bytes are not the same long path."""
    paths = [world.pictures / "album" / f"table{number}.csv" for number in range(trial.scaled(_MUTANTS))]
    for path in paths:
        random = trial.random(path.name)
        path.write_bytes(mutated(random.choice(_TABLES).encode(), random, _WORDS))
    trial.counts["mutated files"] = len(paths)
    world.reset()
    try_each(partial(_attempt, world), paths, trial)


def _attempt(world: World, path: Path) -> str:
    concepts = Collection(world.index).concepts
    before = concepts.labels()
    try:
        report = concepts.train_table(path)
    except ConceptError:
        require(concepts.labels() == before, "is refused, but changes labels")
        return "refused"
    try:
        concepts.export_labels(world.place / "out" / "labels.csv", overwrite=True)
    finally:
        concepts.remove(*(concept.name for concept in report.concepts))
    require(concepts.labels() == before, "changes the labels of other concepts")
    return "trained"
