"""Make examples ready for a search: cut to a box, in all orientations, and with their keypoints."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.errors import ImageError
from goldsearch.media.decode import ImageLike
from goldsearch.media.fingerprint import opened, read_stream
from goldsearch.queries import Example, examples_of, named
from goldsearch.recipes import Recipe
from goldsearch.store.store import Store
from goldsearch.symmetry import ORIENTATIONS

if TYPE_CHECKING:
    from goldsearch.search.originals import Box
    from goldsearch.search.verification import Pattern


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
            yield named(error, outcome.paths)


def _rereadable(image: ImageLike) -> ImageLike:
    """A pipe can be read only once."""
    if isinstance(image, str | os.PathLike) and os.path.exists(image) and not os.path.isfile(image):
        with suppress(ImageError), opened(image) as stream:
            return read_stream(stream)
    return image
