"""Any source's descriptors, centred and projected on their strongest principal directions."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.descriptors.local import DescriptorSource, LocalDescriptors
from goldsearch.parameters import Arrays, require_within
from goldsearch.symmetry import Orientation


@dataclass(frozen=True)
class Reduced:
    kind: ClassVar[str] = "reduced"

    source: DescriptorSource
    pca: int
    arrays: Arrays = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        require_within(self, "pca", 1, self.source.size)

    @property
    def size(self) -> int:
        return self.pca

    @property
    def global_size(self) -> int:
        return getattr(self.source, "global_size", 0)

    def fit(self, sample: Floats) -> Arrays:
        directions = np.linalg.eigh(np.cov(sample, rowvar=False))[1][:, ::-1][:, : self.pca]
        return {"pca_directions": directions, "pca_offset": sample.mean(axis=0, dtype=np.float64) @ directions}

    def project(self, values: Floats) -> Floats:
        projected = values @ self.arrays["pca_directions"]
        projected -= self.arrays["pca_offset"]
        return projected

    def reduce(self, local: LocalDescriptors) -> LocalDescriptors:
        return replace(local, values=self.project(local.values), is_zero=None)

    def working_size(self, width: int, height: int) -> tuple[int, int]:
        return self.source.working_size(width, height)

    def extract(self, pixels: Pixels) -> LocalDescriptors:
        return self.reduce(self.source.extract(pixels))

    def reorientation(self, orientation: Orientation) -> None:
        """Principal directions have no symmetry."""
