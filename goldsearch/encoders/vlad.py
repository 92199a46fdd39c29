"""VLAD (Jégou, Douze, Schmid and Pérez, 2010): for each centre c, the sum of x - c over its descriptors."""

from dataclasses import dataclass
from typing import ClassVar

from goldsearch.arrays import Floats
from goldsearch.descriptors.local import LocalDescriptors
from goldsearch.encoders.codebook import MeanAndVariance


@dataclass(frozen=True)
class Vlad(MeanAndVariance):
    kind: ClassVar[str] = "vlad"

    parts: str = "mean"
    """VLAD proper is the "mean". The "variance" is the sum of (x - c)^2 less the cluster's variance."""

    def accumulate(self, descriptors: LocalDescriptors) -> Floats:
        return self.sums(descriptors, 1 if self.parts == "mean" else 2)

    def finish(self, summary: Floats) -> Floats:
        if self.parts == "mean":
            return self.normalised(summary[..., 1:] - summary[..., :1] * self.background.means)
        counts, residuals, scatter = self.background.centred(summary)
        return self.normalised(self.chosen(residuals, scatter - counts * self.background.variances))
