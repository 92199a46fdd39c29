"""Fisher vectors (Perronnin and Dance, 2007): equations 6 to 8 of Su et al., whitened by the Fisher information.

With z = (x - mean) / deviation, a component of weight w gives the sums of p z / sqrt(w) and of
p (z^2 - 1) / sqrt(2 w), where p is the posterior.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.descriptors.local import LocalDescriptors
from goldsearch.encoders.codebook import MeanAndVariance


@dataclass(frozen=True)
class Fisher(MeanAndVariance):
    kind: ClassVar[str] = "fisher"
    is_mixture: ClassVar[bool] = True

    def accumulate(self, descriptors: LocalDescriptors) -> Floats:
        return self.sums(descriptors, 2)

    def finish(self, summary: Floats) -> Floats:
        counts, residuals, scatter = self.background.centred(summary)
        weights, variances = self.background.weights[:, None], self.background.variances
        by_mean = residuals / np.sqrt(weights * variances)
        by_variance = (scatter / variances - counts) / np.sqrt(2 * weights)
        return self.normalised(self.chosen(by_mean, by_variance))
