"""Locality-constrained Linear Coding (Wang et al., 2010), in its approximate form, with max pooling.

Each descriptor is written as the best affine combination of its nearest centres.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from goldsearch.arrays import Floats, Integers
from goldsearch.descriptors.local import LocalDescriptors
from goldsearch.encoders.background import blocks
from goldsearch.encoders.codebook import Codebook
from goldsearch.parameters import require, require_within

_REGULARISATION = 1e-4


@dataclass(frozen=True)
class Llc(Codebook):
    kind: ClassVar[str] = "llc"

    components: int = 1000
    power: float = 1.0
    neighbours: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within(self, "neighbours", 1, 32)
        require(self.neighbours <= self.components, "neighbours", f"no more than components, {self.components}")

    def component_size(self, descriptor_size: int) -> int:
        return 1

    def codes(self, values: Floats) -> tuple[Integers, Floats]:
        """The (count, neighbours) nearest centres, and their coefficients, which sum to 1."""
        closeness, words = self.background.closeness(values), np.empty((len(values), self.neighbours), np.int64)
        for nearest in words.T:  # several times faster than `argpartition` for a few neighbours
            nearest[:] = closeness.argmax(axis=1)
            closeness[np.arange(len(values)), nearest] = -np.inf
        offsets = self.background.means[words] - values[:, None]
        scatter = (offsets @ offsets.swapaxes(1, 2)).astype(np.float64)
        scatter += (_REGULARISATION * scatter.trace(axis1=1, axis2=2) + 1e-20)[:, None, None] * np.eye(self.neighbours)
        coefficients = np.linalg.solve(scatter, np.ones(self.neighbours))
        return words, (coefficients / coefficients.sum(axis=1, keepdims=True)).astype(np.float32)

    def accumulate(self, descriptors: LocalDescriptors) -> Floats:
        pooled = np.zeros((self.regions, self.components), np.float32)
        for values, weights in self.tiling(descriptors).groups(descriptors.values):
            strongest = np.zeros(self.components, np.float32)
            for block in blocks(len(values), self.components):
                words, coefficients = self.codes(values[block])
                np.maximum.at(strongest, words.ravel(), coefficients.ravel())
            np.maximum(pooled, np.outer(weights, strongest), out=pooled)
        return pooled

    def merge(self, first: Floats, second: Floats) -> Floats:
        return np.maximum(first, second)

    def finish(self, summary: Floats) -> Floats:
        return self.normalised(summary)
