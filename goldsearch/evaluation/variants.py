"""GOLD vectors with another `power` or fewer `parts` follow from whole ones, so a picture is described only once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.encoders.gold import Gold
from goldsearch.encoders.normalise import l2_normalised, power_normalised
from goldsearch.recipes import Recipe

_PANEL_NUMBERS = 50_000_000
_LEAST_POWER = 0.5  # undoing a smaller one would underflow


def stems(recipes: Sequence[Recipe]) -> list[Recipe]:
    """For each recipe, the one to describe with: the first of them from which it follows, which may be itself."""
    return [next((other for other in recipes if _follows(recipe, other)), recipe) for recipe in recipes]


def _follows(recipe: Recipe, other: Recipe) -> bool:
    ours, theirs = recipe.encoder, other.encoder
    if type(ours) is not Gold or type(theirs) is not Gold or theirs.power < _LEAST_POWER:
        return False
    is_alike = (recipe.descriptors, recipe.model) == (other.descriptors, other.model)
    return is_alike and theirs == replace(ours, power=theirs.power, parts="both")


def panels(table: Floats, stem: Recipe, recipe: Recipe) -> Iterator[Floats]:
    """The recipe's vectors, a few columns at a time, from the (items, numbers) of its stem."""
    step, gold = max(_PANEL_NUMBERS // len(table), 1), recipe.encoder
    if recipe == stem:
        yield from (table[:, start : start + step] for start in range(0, recipe.size, step))
        return
    assert isinstance(gold, Gold) and isinstance(stem.encoder, Gold)
    power = gold.power / stem.encoder.power
    part = {"mean": slice(recipe.descriptors.size), "covariance": slice(recipe.descriptors.size, None)}
    regions = table.reshape(len(table), len(gold.region_weights), -1)[..., part.get(gold.parts, slice(None))]
    lengths = np.array([np.linalg.norm(power_normalised(item, power), axis=1) for item in regions])
    scales = l2_normalised(gold.region_weights * (lengths > 0)) / np.where(lengths > 0, lengths, 1)
    for number in range(regions.shape[1]):
        for start in range(0, regions.shape[2], step):
            yield power_normalised(regions[:, number, start : start + step], power) * scales[:, number, None]
