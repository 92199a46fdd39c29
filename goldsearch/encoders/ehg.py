"""Extended Hierarchical Gaussianization (Xu et al., 2010), as in section III-B of Su et al.

The background mixture is adapted to one picture by MAP estimation, and the L2 distance between two super-vectors
approximates a bound on the divergence between their mixtures.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.descriptors.local import LocalDescriptors
from goldsearch.encoders.background import Background, moments
from goldsearch.encoders.codebook import MeanAndVariance
from goldsearch.encoders.normalise import l2_normalised, power_normalised
from goldsearch.parameters import require_within


@dataclass(frozen=True)
class Ehg(MeanAndVariance):
    kind: ClassVar[str] = "ehg"
    is_mixture: ClassVar[bool] = True

    power: float = 1.0
    relevance: float = 1.0
    """The prior's strength r, for each of the picture's descriptors."""
    steps: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within(self, "relevance", 1e-6, 1000)
        require_within(self, "steps", 1, 100)

    def accumulate(self, descriptors: LocalDescriptors) -> Floats:
        model = self.background
        for _ in range(self.steps - 1):
            model = self.adapted(moments(descriptors.values, model.posteriors, self.components, 2))
        return self.sums(descriptors, 2, model)

    def adapted(self, sums: Floats) -> Background:
        """One MAP step under the priors of equations 1 and 2, with T = r, from one region's moments."""
        counts, residuals, scatter = self.background.centred(sums)
        prior, strength = self.background, self.relevance * max(float(counts.sum()), 1)
        # Kept as differences from the prior, since a strong prior leaves little else above float32's rounding.
        shifts = residuals / (counts + strength)
        variances = (scatter + strength * prior.variances) / (counts + strength) - shifts**2
        weights = (counts[:, 0] + strength * prior.weights) / (counts.sum() + strength)
        return Background(weights, prior.means + shifts, np.maximum(variances, prior.variances / 1000))

    def unnormalised(self, summary: Floats) -> Floats:
        """Equations 4 and 5, less the background's own super-vector, which changes no distance.

        A `power` other than 1, which the paper does not have, applies here too.
        """
        prior, models = self.background, [self.adapted(region) for region in summary]
        roots = np.sqrt(prior.weights)[:, None]
        means = roots * (np.stack([model.means for model in models]) - prior.means) / np.sqrt(prior.variances)
        variances = roots * 0.5**0.5 * (np.stack([model.variances for model in models]) / prior.variances - 1)
        is_filled = summary[..., 0].any(axis=1, keepdims=True)
        return power_normalised(np.ravel(self.chosen(means, variances) * is_filled), self.power)

    def finish(self, summary: Floats) -> Floats:
        return l2_normalised(self.unnormalised(summary))
