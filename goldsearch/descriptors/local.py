"""The contract between descriptor sources and encoders."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from goldsearch.arrays import Floats, Pixels
from goldsearch.symmetry import Orientation, SignedPermutation


@dataclass(frozen=True)
class LocalDescriptors:
    values: Floats
    """(count, size)"""
    positions: Floats
    """(count, 2): x and y, from 0 to 1 across the picture."""
    global_feature: Floats | None = None
    """Of the whole picture, where the source has one. Its length is its weight beside the pooled descriptors."""
    is_zero: NDArray[np.bool_] | None = None
    """(count,): the descriptors that are zero throughout, where the source knows of any."""


class DescriptorSource(Protocol):
    """A frozen dataclass whose fields are its recipe parameters.

    One with a global feature also has its `global_size`, and `global_reorientation`, the map for that feature.
    One whose maps are not exact has `has_rough_maps`, and one that computes coarsely has a `rounding_distance`.
    One that needs an extra has `check_installed`, and one that ranks better with another `damping` has that.
    """

    kind: ClassVar[str]

    @property
    def size(self) -> int:
        """Numbers in one descriptor."""

    def working_size(self, width: int, height: int) -> tuple[int, int]:
        """The smallest width and height at which a picture may be decoded without loss to this source."""

    def extract(self, pixels: Pixels) -> LocalDescriptors:
        """Describe (height, width, 3) RGB pixels."""

    def reorientation(self, orientation: Orientation) -> SignedPermutation | None:
        """What reorienting the picture does to each descriptor, or None if it must be described again."""
