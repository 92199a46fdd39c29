"""The server's changes to concepts, as functions that another process can run."""

from collections.abc import Sequence
from pathlib import Path

from goldsearch.collection import Collection


def label(index: Path, name: str, yes: Sequence[str], no: Sequence[str], retract: Sequence[str]) -> None:
    with Collection(index) as collection:
        if yes or no:
            collection.concepts.train(name, yes=yes, no=no)
        if retract:
            collection.concepts.unlabel(name, *retract)


def catch_up(index: Path, names: Sequence[str]) -> None:
    with Collection(index) as collection:
        collection.concepts.catch_up(names)
