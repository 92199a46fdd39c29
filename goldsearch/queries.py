"""Get vectors for images that a user hands in: from the store if it knows their bytes, or by describing them."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache, partial
from typing import NamedTuple, cast

from goldsearch.arrays import Floats
from goldsearch.errors import ImageError
from goldsearch.indexing.describing import description_of
from goldsearch.indexing.reach import file_spelled, spellings
from goldsearch.media.decode import ImageLike
from goldsearch.media.fingerprint import current_stamp, digest_of, fingerprint
from goldsearch.recipes import Recipe
from goldsearch.search.timelines import Timeline, timeline_from, timeline_of
from goldsearch.store.records import Description, unpack_vectors
from goldsearch.store.snapshot import Snapshot
from goldsearch.store.store import Store

_LOOK_AHEAD = 64
_WORKERS_FROM = 16
"""Fewer files than this are described sooner than workers start."""


class Example(NamedTuple):
    vector: Floats
    rows: list[int]
    """Its rows, if it is indexed."""
    paths: list[str]
    """The ways to spell its path, if it has one."""
    timeline: Timeline | None = None
    """Its keyframes, if it is a video."""


def examples_of(store: Store, images: Sequence[ImageLike]) -> Iterator[Example | ImageError]:
    """One outcome for each image, in order."""
    with _describing(store.recipe, images) as (describe, each):
        for start in range(0, len(images), _LOOK_AHEAD):
            resolve = cache(os.path.realpath)
            some = [_located(image, resolve) for image in images[start : start + _LOOK_AHEAD]]
            with store.reading() as snapshot:
                indexed = [_stored(snapshot, _indexed_digest(snapshot, *one), one.paths) for one in some]
            others = [one for one, example in zip(some, indexed, strict=True) if not example]
            outcomes = each(partial(_outcome, store, describe), others)
            yield from (example or next(outcomes) for example in indexed)


class _Located(NamedTuple):
    image: ImageLike
    """A path is a `str`."""
    paths: list[str]


def _located(image: ImageLike, resolve: Callable[[str], str]) -> _Located:
    if isinstance(image, str | os.PathLike):
        return _Located(os.path.expanduser(image), spellings(image, resolve))
    return _Located(image, [])


@contextmanager
def _describing(
    recipe: Recipe, images: Sequence[ImageLike]
) -> Iterator[tuple[Callable[[ImageLike], Description], Callable[..., Iterator[Example | ImageError]]]]:
    """How to describe one of these images, and the `map` that goes with that."""
    if sum(isinstance(image, str | os.PathLike) for image in images) < _WORKERS_FROM:
        yield lambda image: description_of(image, recipe), map
        return
    from concurrent.futures import ThreadPoolExecutor

    from goldsearch.indexing.workers import WorkerPool

    pool = WorkerPool(recipe)

    def describe(image: ImageLike) -> Description:
        is_file = isinstance(image, str) and os.path.isfile(image)
        return pool.describe(os.path.realpath(cast(str, image))) if is_file else description_of(image, recipe)

    with ThreadPoolExecutor(pool.capacity) as threads, closing(pool):
        yield describe, threads.map


def _indexed_digest(snapshot: Snapshot, image: ImageLike, paths: list[str]) -> bytes | None:
    """An indexed file that is unchanged need not be read, and serves as an example even while it is offline."""
    file = file_spelled(snapshot, paths)
    return file.digest if file and current_stamp(cast(str, image)) in (file.stamp, None) else None


def _stored(snapshot: Snapshot, digest: bytes | None, paths: list[str]) -> Example | None:
    if not (digest and (rows := snapshot.rows_of(digest))):
        return None
    return Example(snapshot.vectors(rows[:1])[1][0], rows, paths, timeline_of(snapshot, digest))


def _outcome(store: Store, describe: Callable[[ImageLike], Description], located: _Located) -> Example | ImageError:
    image, paths = located
    digest = digest_of(image) if isinstance(image, bytes) else None
    try:
        if isinstance(image, str) and os.path.isfile(image):
            digest = fingerprint(image)[1]
        with store.reading() as snapshot:
            example, size = _stored(snapshot, digest, paths), snapshot.vector_size
        if example:
            return example
        description = describe(image)
    except ImageError as error:
        return named(error, paths)
    return Example(unpack_vectors([description.rows[0].vector], size)[0], [], paths, timeline_from(description, size))


def digest_of_file(store: Store, path: str) -> bytes:
    with store.reading() as snapshot:
        digest = _indexed_digest(snapshot, path, spellings(path))
    try:
        return digest or fingerprint(path)[1]
    except ImageError as error:
        raise named(error, [path]) from error


def named(error: ImageError, paths: list[str]) -> ImageError:
    return type(error)(f"{paths[-1] if paths else 'the image'}: {error}")
