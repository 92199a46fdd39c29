"""GOLD: for each region of a pyramid, the descriptors' mean and the logarithm of their covariance."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.descriptors.local import LocalDescriptors
from goldsearch.encoders import gaussian, pyramid
from goldsearch.encoders.gaussian import Gaussians
from goldsearch.encoders.normalise import l2_normalised, pyramid_normalised
from goldsearch.parameters import Arrays, require, require_one_of, require_within
from goldsearch.symmetry import Orientation, SignedPermutation


@dataclass(frozen=True)
class Gold:
    kind: ClassVar[str] = "gold"

    levels: pyramid.Levels = ((1, 1), (2, 2))
    """The columns and rows of each level of the pyramid."""
    level_weights: tuple[float, ...] = (2.0, 1.0)
    """The length of each region of a level, before the whole vector is scaled to length 1."""
    tiles: int = 4
    """Weights are taken as constant over 1 / tiles of each side. More is closer to equation 10, and slower."""
    ridge: float = 10.0
    """Added to each eigenvalue, in the squared units of the descriptors."""
    scale_free: bool = True
    """Subtract the mean log-eigenvalue."""
    mean_weight: float = 0.02
    """Multiplies the mean, which is in the descriptors' units while the logarithm has none."""
    power: float = 0.5
    soft: bool = True
    """Weight descriptors by equation 10. Otherwise each counts in one region of each level."""
    parts: str = "both"
    """Or only the "mean", or only the "covariance"."""
    tangent: str = "identity"
    """The point P of equation 8. "fitted" is the covariance of a sample of descriptors."""
    arrays: Arrays = field(default_factory=dict, compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        require_within(self, "level_weights", 0.01, 100)
        pyramid.require_levels(self.levels)
        require(len(self.level_weights) == len(self.levels), "level_weights", "one number for each of the levels")
        require_within(self, "tiles", max(map(max, self.levels)), 64)
        require_within(self, "ridge", 1e-12, 1e12)
        require_within(self, "mean_weight", 0, 1e6)
        require_within(self, "power", 0.01, 1)
        require_one_of(self, "parts", ("both", "mean", "covariance"))
        require(self.parts != "mean" or self.mean_weight > 0, "mean_weight", "more than 0 if the mean is the only part")
        require_one_of(self, "tangent", ("identity", "fitted"))

    @property
    def least_sample(self) -> int:
        return 0 if self.tangent == "identity" else 1000

    def fit(self, sample: Floats) -> Arrays:
        if self.tangent == "identity":
            return {}
        values, directions = np.linalg.eigh(np.atleast_2d(np.cov(sample, rowvar=False)))
        values = values.clip(0) + self.ridge
        return {"whitening": directions / np.sqrt(values) @ directions.T, "strongest": values[-1:]}

    @cached_property
    def region_weights(self) -> Floats:
        regions = [columns * rows for columns, rows in self.levels]
        return l2_normalised(np.repeat(self.level_weights, regions).astype(np.float32))

    def size(self, descriptor_size: int) -> int:
        mean, covariance = descriptor_size, descriptor_size * (descriptor_size + 1) // 2
        return len(self.region_weights) * {"mean": mean, "covariance": covariance}.get(self.parts, mean + covariance)

    def accumulate(self, descriptors: LocalDescriptors) -> Gaussians:
        tiling = pyramid.tiling(descriptors.positions, self.levels, self.tiles, soft=self.soft)
        return gaussian.weighted_gaussians(descriptors.values, tiling, is_zero=descriptors.is_zero)

    def merge(self, first: Gaussians, second: Gaussians) -> Gaussians:
        return gaussian.pooled(first, second)

    def finish(self, summary: Gaussians) -> Floats:
        return pyramid_normalised(self.flattened(summary), self.power, self.region_weights * (summary.weights > 0))

    def flattened(self, gaussians: Gaussians) -> Floats:
        """(Gaussians, numbers): each one's mean, and its covariance in the tangent space."""
        parts = []
        if self.parts != "covariance":
            parts.append(gaussians.means * np.float32(self.mean_weight))
        if self.parts != "mean":
            parts.append(gaussian.half_vectorised(self._logarithms(gaussians.covariances)))
        return np.concatenate(parts, axis=1)

    def _logarithms(self, covariances: Floats) -> Floats:
        ridge = self.ridge
        if self.tangent == "fitted":
            whitening, strongest = self.arrays["whitening"], self.arrays["strongest"].item()
            covariances, ridge = gaussian.at_tangent_point(covariances, ridge, whitening, strongest)
        logarithms = gaussian.matrix_logarithm(covariances, ridge)
        return gaussian.without_mean_eigenvalue(logarithms) if self.scale_free else logarithms

    def reorientation(self, orientation: Orientation, descriptors: SignedPermutation) -> SignedPermutation | None:
        regions = pyramid.region_reorientation(self.levels, orientation)
        if regions is None or (self.soft, self.parts, self.tangent) != (True, "both", "identity"):
            return None
        return regions.outer(SignedPermutation.joined(descriptors, gaussian.half_vector_reorientation(descriptors)))
