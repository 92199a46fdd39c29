"""Get vectors for images that a user hands in: from the store if it knows their bytes, or by describing them."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.errors import ImageError
from goldsearch.indexing.describing import description_of
from goldsearch.indexing.reach import indexed_file, spellings
from goldsearch.media.decode import ImageLike
from goldsearch.media.fingerprint import current_stamp, digest_of, fingerprint, opened, read_stream
from goldsearch.recipes import Recipe
from goldsearch.search.timelines import Timeline, timeline_from, timeline_of
from goldsearch.store.records import Description, unpack_vectors
from goldsearch.store.store import Store
from goldsearch.symmetry import ORIENTATIONS

if TYPE_CHECKING:
    from goldsearch.search.originals import Box
    from goldsearch.search.verification import Pattern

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
    recipe = store.recipe
    if sum(isinstance(image, str | os.PathLike) for image in images) < _WORKERS_FROM:
        yield from (_outcome(store, image, lambda image: description_of(image, recipe)) for image in images)
        return
    from concurrent.futures import ThreadPoolExecutor

    from goldsearch.indexing.workers import WorkerPool

    pool = WorkerPool(recipe)

    def describe(image: ImageLike) -> Description:
        is_file = isinstance(image, str | os.PathLike) and os.path.isfile(image)
        return pool.describe(os.path.realpath(cast(str, image))) if is_file else description_of(image, recipe)

    with ThreadPoolExecutor(pool.capacity) as threads, closing(pool):
        for start in range(0, len(images), _LOOK_AHEAD):
            yield from threads.map(lambda image: _outcome(store, image, describe), images[start : start + _LOOK_AHEAD])


def _outcome(store: Store, image: ImageLike, describe: Callable[[ImageLike], Description]) -> Example | ImageError:
    paths = []
    if isinstance(image, str | os.PathLike):
        image = os.path.expanduser(image)
        paths = spellings(image)
    try:
        digest = _digest(store, image)
        with store.reading() as snapshot:
            rows = snapshot.rows_of(digest) if digest else []
            _, vectors = snapshot.vectors(rows[:1])
            timeline = timeline_of(snapshot, digest) if digest else None
        if not rows:
            description, size = describe(image), vectors.shape[1]
            vectors, timeline = unpack_vectors([description.rows[0].vector], size), timeline_from(description, size)
    except ImageError as error:
        return _named(error, paths)
    return Example(vectors[0], rows, paths, timeline)


def _digest(store: Store, image: ImageLike) -> bytes | None:
    if isinstance(image, bytes):
        return digest_of(image)
    if not isinstance(image, str):
        return None
    with store.reading() as snapshot:
        file = indexed_file(snapshot, image)
    # An indexed file serves as an example even while it is offline.
    if file and current_stamp(image) in (file.stamp, None):
        return file.digest
    return fingerprint(image)[1] if os.path.isfile(image) else None


def digest_of_file(store: Store, path: str) -> bytes:
    try:
        return _digest(store, path) or fingerprint(path)[1]
    except ImageError as error:
        raise _named(error, [path]) from error


def in_all_orientations(vector: Floats, recipe: Recipe, pixels: Callable[[], Pixels], *, exact: bool = False) -> Floats:
    """(8, size): the vector, then what it would be for each mirrored or turned picture.

    Where the recipe has no map, or a rough one and the result must be `exact`, `pixels` are described again.
    If they cannot be had, the rough map or the vector itself stands in.
    """
    changes = recipe.reorientations
    vectors = np.stack([change.apply(vector) if change else vector for change in changes])
    distrusts_maps = exact and recipe.has_rough_maps
    if unmapped := [number for number, change in enumerate(changes) if number and (distrusts_maps or not change)]:
        from goldsearch.search.parallel import in_parallel

        with suppress(ImageError):
            upright = pixels()
            vectors[unmapped] = list(in_parallel(lambda n: recipe.encode(ORIENTATIONS[n].apply(upright)), unmapped))
    return vectors


class Probe(NamedTuple):
    """An example, with all that a search needs of it."""

    example: Example
    orientations: Floats
    pattern: "Pattern | None"


def probes_of(
    store: Store, images: Sequence[ImageLike], box: "Box | None", *, verify: bool
) -> Iterator[Probe | ImageError]:
    """One outcome for each image, or for the part of it within `box`, in order."""
    recipe = store.recipe
    needs_pixels = box or verify or recipe.has_rough_maps or not all(recipe.reorientations)
    sources = list(map(_rereadable, images)) if needs_pixels else images

    def pixels_of(image: ImageLike) -> Pixels:
        from goldsearch.search.originals import portion

        return portion(image, box, recipe.descriptors.working_size)[0]

    def probe(image: ImageLike, example: Example) -> Probe:
        pattern = None
        if box:
            example = example._replace(vector=recipe.encode(pixels_of(image)), timeline=None)
        if verify:
            from goldsearch.search.verification import pattern_of

            pattern = pattern_of(image, box)
        is_picture = example.timeline is None
        orientations = in_all_orientations(example.vector, recipe, lambda: pixels_of(image), exact=is_picture)
        return Probe(example, orientations, pattern)

    for image, outcome in zip(sources, examples_of(store, sources), strict=True):
        if isinstance(outcome, ImageError):
            yield outcome
            continue
        try:
            yield probe(os.path.expanduser(image) if isinstance(image, str | os.PathLike) else image, outcome)
        except ImageError as error:
            yield _named(error, outcome.paths)


def _rereadable(image: ImageLike) -> ImageLike:
    """A pipe can be read only once."""
    if isinstance(image, str | os.PathLike) and os.path.exists(image) and not os.path.isfile(image):
        with suppress(ImageError), opened(image) as stream:
            return read_stream(stream)
    return image


def _named(error: ImageError, paths: list[str]) -> ImageError:
    return type(error)(f"{paths[-1] if paths else 'the image'}: {error}")
