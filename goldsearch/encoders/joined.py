"""Any encoder's vector, followed by the source's global feature."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.descriptors.local import LocalDescriptors
from goldsearch.encoders.encoder import Encoder
from goldsearch.encoders.normalise import l2_normalised
from goldsearch.parameters import Arrays
from goldsearch.symmetry import Orientation, SignedPermutation


class Summary(NamedTuple):
    local: Any
    total: Floats
    """The sum of the global features."""
    length: float
    """Of each of them, and so of their pooled direction, which then weighs in a video what it does in a picture."""


@dataclass(frozen=True)
class Joined:
    kind: ClassVar[str] = "joined"

    encoder: Any
    global_size: int
    arrays: Arrays = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def _local(self) -> Encoder[Any]:
        fitted: Encoder[Any] = replace(self.encoder, arrays=self.arrays)
        return fitted

    @property
    def least_sample(self) -> int:
        return int(self.encoder.least_sample)

    def fit(self, sample: Floats) -> Arrays:
        return dict(self.encoder.fit(sample))

    def size(self, descriptor_size: int) -> int:
        return self._local.size(descriptor_size) + self.global_size

    def accumulate(self, descriptors: LocalDescriptors) -> Summary:
        feature = descriptors.global_feature
        assert feature is not None
        return Summary(self._local.accumulate(descriptors), feature, float(np.linalg.norm(feature)))

    def merge(self, first: Summary, second: Summary) -> Summary:
        return Summary(self._local.merge(first.local, second.local), first.total + second.total, first.length)

    def finish(self, summary: Summary) -> Floats:
        feature = l2_normalised(summary.total) * np.float32(summary.length)
        return l2_normalised(np.concatenate([self._local.finish(summary.local), feature]))

    def reorientation(self, orientation: Orientation, descriptors: SignedPermutation) -> SignedPermutation | None:
        """For the numbers before the global feature."""
        return self._local.reorientation(orientation, descriptors)
