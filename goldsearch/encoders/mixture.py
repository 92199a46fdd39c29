"""Mixture-GOLD: section 5 of the GOLD paper. Each region has one GOLD vector for each component of a mixture."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.descriptors.local import LocalDescriptors
from goldsearch.encoders import pyramid
from goldsearch.encoders.background import Background, fit_mixture
from goldsearch.encoders.codebook import SAMPLE_PER_COMPONENT, background_arrays, background_of
from goldsearch.encoders.gaussian import Gaussians, pooled, weighted_gaussians
from goldsearch.encoders.gold import Gold
from goldsearch.encoders.normalise import pyramid_normalised
from goldsearch.parameters import Arrays, require_within
from goldsearch.symmetry import Orientation, SignedPermutation

_LEAST_POSTERIOR = 1e-3


@dataclass(frozen=True)
class MixtureGold(Gold):
    """Its summary holds the Gaussians of all regions for the first component, then for the second, and so on."""

    kind: ClassVar[str] = "mixture"

    components: int = 16
    prior: float = 10.0
    """How many descriptors' worth of its background component each Gaussian starts with.

    Equations 13 and 14 divide by a weight that is often nearly 0. With no prior, a weight below 1 gives zeros, far
    from any logarithm, so a vector mostly tells which components are empty.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within(self, "components", 1, 1024)
        require_within(self, "prior", 0, 1e6)

    @property
    def least_sample(self) -> int:
        return max(SAMPLE_PER_COMPONENT * self.components, super().least_sample)

    def fit(self, sample: Floats) -> Arrays:
        return {**super().fit(sample), **background_arrays(fit_mixture(sample, self.components))}

    @cached_property
    def background(self) -> Background:
        return background_of(self.arrays)

    def size(self, descriptor_size: int) -> int:
        return self.components * super().size(descriptor_size)

    def accumulate(self, descriptors: LocalDescriptors) -> Gaussians:
        tiling, found = pyramid.tiling(descriptors.positions, self.levels, self.tiles, soft=self.soft), []
        for posteriors in self.background.posteriors(descriptors.values):
            members = tiling.among(posteriors[tiling.order] > _LEAST_POSTERIOR)
            found.append(weighted_gaussians(descriptors.values, members, masses=posteriors))
        return Gaussians(*map(np.concatenate, zip(*((g.weights, g.means, g.covariances) for g in found), strict=True)))

    def finish(self, summary: Gaussians) -> Floats:
        if self.prior:
            vectors = self.flattened(pooled(summary, self._priors))
        else:
            vectors = self.flattened(summary) * (summary.weights >= 1)[:, None]
        regions = np.concatenate(np.split(vectors, self.components), axis=1)
        is_filled = summary.weights.reshape(self.components, -1).any(axis=0)
        return pyramid_normalised(regions, self.power, self.region_weights * is_filled)

    @cached_property
    def _priors(self) -> Gaussians:
        """The background's components, laid out as a summary."""
        model, regions = self.background, len(self.region_weights)
        covariances = model.variances[:, :, None] * np.eye(model.means.shape[1], dtype=np.float32)
        weights = np.full(self.components * regions, self.prior, np.float32)
        return Gaussians(weights, model.means.repeat(regions, axis=0), covariances.repeat(regions, axis=0))

    def reorientation(self, orientation: Orientation, descriptors: SignedPermutation) -> None:
        """A fitted background has no symmetry."""
