"""Describe one item with several recipes that have the same source of descriptors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.descriptors.local import DescriptorSource, LocalDescriptors
from goldsearch.descriptors.reduced import Reduced
from goldsearch.errors import DecodeError, ImageError
from goldsearch.evaluation.datasets import Item
from goldsearch.media.decode import decode
from goldsearch.recipes import Recipe


def keeps_length(recipe: Recipe) -> bool:
    """Whether its paper compares vectors by L2 distance, so that they are not scaled to length 1 here."""
    return hasattr(recipe.encoder, "unnormalised")


def vectors_of(item: Item, recipes: Sequence[Recipe]) -> tuple[list[Floats], list[str]]:
    """A vector for each recipe, or none if no picture can be read; and what is wrong with those that cannot.

    One extraction serves all the recipes, and a video's keyframes are pooled as if they were one picture.
    """
    source, summaries, failures = recipes[0].source, list[Any](), []
    for path in item.paths:
        try:
            local = source.extract(_pixels(path, item.box, source))
        except ImageError as error:
            failures.append(f"{path}: {error}")
            continue
        found = [recipe.encoder.accumulate(_reduced(recipe.descriptors, local)) for recipe in recipes]
        summaries = [r.encoder.merge(*two) for r, *two in zip(recipes, summaries, found, strict=False)] or found
    finishes = (getattr(recipe.encoder, "unnormalised", recipe.encoder.finish) for recipe in recipes)
    return [finish(summary) for finish, summary in zip(finishes, summaries, strict=False)], failures


def _reduced(descriptors: DescriptorSource, local: LocalDescriptors) -> LocalDescriptors:
    return descriptors.reduce(local) if isinstance(descriptors, Reduced) else local


def _pixels(path: str, box: tuple[float, ...] | None, source: DescriptorSource) -> Pixels:
    if box is None:
        return decode(path, source.working_size).pixels
    left, top, right, bottom = map(round, box)
    pixels = decode(path, lambda width, height: (width, height)).pixels[top:bottom, left:right]
    if not pixels.size:
        raise DecodeError("the query's box lies outside it")
    return np.ascontiguousarray(pixels)
