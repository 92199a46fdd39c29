"""Read data sets as their authors distribute them."""

import logging
import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path

import numpy as np

from goldsearch.concepts.lessons import from_folders
from goldsearch.concepts.table import from_table
from goldsearch.evaluation.datasets import Classes, Dataset, DatasetError, Item, Labels, Query, Retrieval
from goldsearch.indexing.fitting import pictures_in

_CALTECH256_CLUTTER = "257.clutter"
_NEAR_DUPLICATE_STATUSES = frozenset("ESVML")
_log = logging.getLogger(__name__)


def read_dataset(layout: str, path: str | os.PathLike[str]) -> Dataset:
    if layout not in LAYOUTS:
        raise DatasetError(f"there is no layout named {layout}; use one of {', '.join(LAYOUTS)}")
    path = Path(path).expanduser().absolute()
    try:
        dataset = LAYOUTS[layout](path)
        if isinstance(dataset, Retrieval) and not dataset.queries:
            raise DatasetError("no query has a picture that belongs with it")
    except OSError as error:
        raise DatasetError(f"cannot read {error.filename}: {error.strerror}") from error
    except DatasetError as error:
        raise DatasetError(f"{path} is not in the layout {layout}: {error}") from None
    return dataset


def _singles(paths: Iterable[str]) -> list[Item]:
    return [Item((path,)) for path in paths]


def _within_groups(groups: Iterable[Hashable], is_query: Callable[[int], bool] = lambda _: True) -> list[Query]:
    """A query's answers are the other members of its group."""
    members: dict[Hashable, list[int]] = {}
    for number, group in enumerate(groups):
        members.setdefault(group, []).append(number)
    shared = (group for group in members.values() if len(group) > 1)
    return [Query(n, [m for m in group if m != n], [n]) for group in shared for n in group if is_query(n)]


def _numbered(folder: Path, pattern: str, example: str) -> tuple[list[str], list[int]]:
    found = {path: int(name[1]) for path in pictures_in(folder) if (name := re.fullmatch(pattern, Path(path).stem))}
    if not found:
        raise DatasetError(f"it has no pictures with names like {example}")
    return list(found), list(found.values())


def _groups(folder: Path) -> Retrieval:
    paths = pictures_in(folder)
    return Retrieval(_singles(paths), _within_groups(map(os.path.dirname, paths)))


def _holidays(folder: Path) -> Retrieval:
    paths, numbers = _numbered(folder, r"(\d{6})", "100000.jpg")
    queries = _within_groups((number // 100 for number in numbers), lambda n: numbers[n] % 100 == 0)
    return Retrieval(_singles(paths), queries, trapezoids=True)


def _ukbench(folder: Path) -> Retrieval:
    paths, numbers = _numbered(folder, r"ukbench(\d{5})", "ukbench00000.jpg")
    return Retrieval(_singles(paths), _within_groups(number // 4 for number in numbers), top_four=True)


def _lines(path: Path, pattern: str, expected: str) -> Iterator[tuple[str, ...]]:
    """The groups of a pattern that each line must begin with."""
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), start=1):
        if found := re.match(pattern, line.strip()):
            yield found.groups()
        elif line.strip():
            raise DatasetError(f"line {number} of {path.name} is not {expected}")


def _find(folder: Path, name: str) -> Path:
    if found := min(folder.rglob(name), default=None):
        return found
    raise DatasetError(f"it has no {name}")


class _Places(dict[str, int]):
    """Each item's number by its name."""

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__((name, number) for number, name in enumerate(names))

    def __missing__(self, name: str) -> int:
        raise DatasetError(f"its ground truth names {name}, for which there is no picture")


def _oxford(folder: Path) -> Retrieval:
    paths = pictures_in(folder)
    items, places, queries = _singles(paths), _Places(Path(path).stem for path in paths), []
    for file in sorted(_find(folder, "*_query.txt").parent.glob("*_query.txt")):
        good, ok, junk = (
            [places[name] for (name,) in _lines(file.with_name(file.name[:-9] + f"{kind}.txt"), r"(\S+)$", "a name")]
            for kind in ("good", "ok", "junk")
        )
        for name, *box in _lines(file, r"(?:oxc1_)?(\S+)" + r"\s+(\d+\.?\d*)" * 4, "a name and four coordinates"):
            queries.append(Query(len(items), good + ok, junk))
            items.append(Item(items[places[name]].paths, tuple(map(float, box))))
    return Retrieval(items, [query for query in queries if query.relevant], trapezoids=True)


def _cc_web_video(folder: Path) -> Retrieval:
    """A seed is ranked among its own answers, as in the published results."""
    files, keyframes = {Path(path).stem: path for path in pictures_in(folder)}, dict[str, list[str]]()
    shots = list(_lines(_find(folder, "Shot_Info.txt"), r"\d+\s+(\S+)\s+(\d+)", "a number, keyframe and video"))
    for name, video in shots:
        if path := files.get(name.removesuffix(".jpg")):
            keyframes.setdefault(video, []).append(path)
    if missing := len(shots) - sum(map(len, keyframes.values())):
        _log.warning(f"{missing:,} of the {len(shots):,} keyframes are missing. Videos without any are left out.")
    places, queries, truths = _Places(keyframes), [], _find(folder, "GT*.rst").parent
    for topic, seed in _lines(_find(folder, "Seed.txt"), r"(\d+)\W+(\d+)", "a query and a video"):
        lines = _lines(truths / f"GT{topic}.rst", r"(\d+)\s+(\S+)", "a video and its status")
        statuses = {places[video]: status for video, status in lines if video in places}
        if relevant := [place for place, status in statuses.items() if status in _NEAR_DUPLICATE_STATUSES]:
            queries.append(Query(places[seed], relevant, [], list(statuses)))
    return Retrieval([Item(tuple(paths)) for paths in keyframes.values()], queries)


def _classes(folder: Path, without: str = "") -> Classes:
    lesson = from_folders(next(folder.rglob("???_ObjectCategories"), folder))
    keys = {statement.path: key for statement in lesson.statements for key in statement.said if key != without}
    names, classes = np.unique(list(keys.values()), return_inverse=True)
    if len(names) < 2:
        raise DatasetError("it needs at least two subfolders, one for each class")
    return Classes(_singles(keys), [lesson.names[key] for key in names], classes)


def _voc2007(folder: Path) -> Labels:
    lists = _find(folder, "ImageSets/Main/*_trainval.txt").parent
    names = sorted(path.name.removesuffix("_trainval.txt") for path in lists.glob("*_trainval.txt"))
    said = {(name, part): dict(_pairs(lists / f"{name}_{part}.txt")) for name in names for part in ("trainval", "test")}
    is_training = {picture: part == "trainval" for (_, part), signs in said.items() for picture in signs}
    signs = [[said[name, "trainval" if t else "test"].get(p, 0) for p, t in is_training.items()] for name in names]
    items = _singles(str(lists.parents[1] / "JPEGImages" / f"{picture}.jpg") for picture in is_training)
    return Labels(items, names, np.array(signs, np.int8), np.array(list(is_training.values())), eleven_points=True)


def _pairs(path: Path) -> Iterator[tuple[str, int]]:
    return ((name, int(sign)) for name, sign in _lines(path, r"(\w+)\s+(-1|0|1)$", "a picture and 1, 0 or -1"))


def _table(path: Path) -> Labels:
    lesson = from_table(path, lambda _: False)
    keys, paths = _Places(sorted(lesson.names)), _Places(dict.fromkeys(one.path for one in lesson.statements))
    signs = np.zeros((len(keys), len(paths)), np.int8)
    for statement in lesson.statements:
        column = signs[:, paths[statement.path]]
        for key in statement.others_are_absent.keys if statement.others_are_absent else ():
            column[keys[key]] = column[keys[key]] or -1
        for key, answer in statement.said.items():
            column[keys[key]] = 1 if answer else -1
    return Labels(_singles(paths), [lesson.names[key] for key in keys], signs)


LAYOUTS: dict[str, Callable[[Path], Dataset]] = {
    "holidays": _holidays,
    "ukbench": _ukbench,
    "oxford": _oxford,
    "cc-web-video": _cc_web_video,
    "groups": _groups,
    "caltech101": _classes,
    "caltech256": lambda folder: _classes(folder, without=_CALTECH256_CLUTTER),
    "classes": _classes,
    "voc2007": _voc2007,
    "table": _table,
}
