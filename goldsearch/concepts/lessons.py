"""Labels as a user gives them, by path: from class folders, or from examples of one concept."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from goldsearch.errors import ConceptError
from goldsearch.indexing.reach import spellings
from goldsearch.media.walk import absolute, is_hidden, pictures_in
from goldsearch.store.labels import LabelSet, concept_key

_LONGEST_NAME = 100


class Statement(NamedTuple):
    path: str
    said: dict[str, bool]
    """By concept key."""
    others_are_absent: LabelSet | None = None
    """The concepts that the picture does not show unless it is said to."""
    origin: str | None = None
    """Where the user named this very file, for an error. None if it was only found in a folder."""


@dataclass
class Lesson:
    names: dict[str, str] = field(default_factory=dict)
    """How each concept key is spelled."""
    statements: list[Statement] = field(default_factory=list)

    def key_for(self, name: str) -> str:
        """Note a concept's name, and return its key."""
        name = " ".join(name.split())
        if not name or len(name) > _LONGEST_NAME or len(concept_key(name).encode(errors="replace")) > 4 * _LONGEST_NAME:
            raise ConceptError(f"a concept's name has 1 to {_LONGEST_NAME} characters, and '{name[:200]}' does not")
        if any(
            character < " " or "\x7f" <= character < "\xa0" or "\ud800" <= character <= "\udfff" for character in name
        ):
            raise ConceptError(f"the concept's name '{name}' has control characters, or is not UTF-8")
        self.names.setdefault(concept_key(name), name)
        return concept_key(name)


def from_folders(parent: str | os.PathLike[str]) -> Lesson:
    """Each subfolder is a class, named after it."""
    parent, lesson = spellings(parent)[0], Lesson()
    if not os.path.isdir(parent):
        raise ConceptError(f"{parent} is not a folder")
    folders = [
        name for name in sorted(os.listdir(parent)) if not is_hidden(name) and os.path.isdir(absolute(parent, name))
    ]
    if not folders:
        raise ConceptError(f"{parent} has no subfolders; put each class's pictures in a folder of its name")
    keys = [lesson.key_for(name) for name in folders]
    classes = LabelSet(frozenset(keys), from_folders=True)
    for name, key in zip(folders, keys, strict=True):
        paths = pictures_in(absolute(parent, name), with_unreadable=True)
        if not paths:
            raise ConceptError(f"the class {name} is empty: there are no pictures in {absolute(parent, name)}")
        lesson.statements += [Statement(path, {key: True}, classes) for path in paths]
    return lesson


def from_examples(name: str, yes: Iterable[str | os.PathLike[str]], no: Iterable[str | os.PathLike[str]]) -> Lesson:
    """Files, or folders of them. A file that is named itself overrides the folder that holds it."""
    lesson = Lesson()
    key = lesson.key_for(name)
    in_folders: list[Statement] = []
    for answer, paths in ((True, yes), (False, no)):
        for path in (spellings(path)[0] for path in paths):
            if not os.path.isdir(path):
                lesson.statements.append(Statement(path, {key: answer}, origin=f"an example of {name}"))
            elif found := pictures_in(path, with_unreadable=True):
                in_folders += [Statement(picture, {key: answer}) for picture in found]
            else:
                raise ConceptError(f"there are no pictures in {path}")
    named = {statement.path for statement in lesson.statements}
    lesson.statements += [statement for statement in in_folders if statement.path not in named]
    return lesson
