"""Background models: k-means, and a mixture of diagonal Gaussians fitted by EM (equations 11 and 12 of GOLD)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goldsearch.arrays import Floats, Integers

_BLOCK_NUMBERS = 500_000
_KMEANS_STEPS = 15
_EM_STEPS = 15
# As a share of the sample's mean variance. Without it, a component collapses onto the zeros of flat patches.
_VARIANCE_FLOOR = 0.01
_LEAST_LOG_POSTERIOR = -30  # smaller ones would lead to subnormal numbers, which are slow
_TINY = np.float32(1e-12)


@dataclass(frozen=True)
class Background:
    weights: Floats
    """(components,)"""
    means: Floats
    """(components, size)"""
    variances: Floats
    """(components, size)"""

    @cached_property
    def _half_lengths(self) -> Floats:
        return np.asarray(np.vecdot(self.means, self.means) / 2)

    def closeness(self, values: Floats) -> Floats:
        """(count, components): minus half the squared distance to each mean, up to a constant in each row."""
        products = values @ self.means.T
        products -= self._half_lengths
        return products

    def nearest(self, values: Floats) -> Integers:
        found = [self.closeness(values[block]).argmax(axis=1) for block in blocks(len(values), len(self.means))]
        return np.concatenate(found) if found else np.empty(0, np.int64)

    def memberships(self, values: Floats) -> Floats:
        """(components, count): 1 for the nearest mean, and 0 for the others."""
        members = np.zeros((len(self.means), len(values)), np.float32)
        members[self.nearest(values), np.arange(len(values))] = 1
        return members

    def centred(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """From `moments` of order 2, the sums of 1, of x - mean and of (x - mean)^2."""
        counts, firsts, squares = _split_moments(sums)
        return counts, firsts - counts * self.means, squares - 2 * firsts * self.means + counts * self.means**2

    @cached_property
    def _log_density(self) -> tuple[Floats, Floats, Floats]:
        """The coefficients of x^2, of x and of 1."""
        spread = (np.log(self.variances) + self.means**2 / self.variances).sum(axis=1)
        return -0.5 / self.variances, self.means / self.variances, (np.log(self.weights) - spread / 2)[:, None]

    def posteriors(self, values: Floats) -> Floats:
        """Equation 12, as (components, count)."""
        quadratic, linear, constant = self._log_density
        logarithms = quadratic @ np.square(values).T
        logarithms += linear @ values.T
        logarithms += constant
        logarithms -= logarithms.max(axis=0)
        densities = np.exp(np.maximum(logarithms, _LEAST_LOG_POSTERIOR, out=logarithms), out=logarithms)
        densities /= densities.sum(axis=0)
        return np.asarray(densities)


def blocks(count: int, components: int) -> Iterator[slice]:
    """Runs of descriptors short enough that their assignments stay in the processor's cache."""
    step = max(_BLOCK_NUMBERS // components, 256)
    return (slice(start, start + step) for start in range(0, count, step))


def moments(values: Floats, assign: Callable[[Floats], Floats], components: int, order: int) -> Floats:
    """(components, 1 + order * size): the sums of 1, x and x^2 up to `order`, weighted by the assignments."""
    size = values.shape[1]
    sums = np.zeros((components, 1 + order * size), np.float32)
    for block in blocks(len(values), components):
        shares = assign(values[block])
        sums[:, 0] += shares.sum(axis=1)
        for power in range(order):
            sums[:, 1 + power * size :][:, :size] += shares @ (np.square(values[block]) if power else values[block])
    return sums


def _split_moments(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """The three sums of `moments` of order 2. The first keeps an axis of length 1."""
    size = sums.shape[-1] // 2
    return sums[..., :1], sums[..., 1 : 1 + size], sums[..., 1 + size :]


def distinct_rows(sample: Floats) -> Integers:
    """Where each descriptor first occurs, ascending. One projection tells them apart faster than sorting rows."""
    projections = np.einsum("nd,d->n", sample, np.sqrt(np.arange(2, sample.shape[1] + 2)))
    return np.sort(np.unique(projections, return_index=True)[1])


def fit_kmeans(sample: Floats, components: int) -> Background:
    """Lloyd's algorithm, from distinct descriptors of a sample in random order. The variances are the clusters'."""
    start = sample[distinct_rows(sample)[:components]]
    model = Background(np.full(components, 1 / components, np.float32), start, np.ones_like(start))
    return _maximised(model, sample, lambda model: model.memberships, _KMEANS_STEPS)


def fit_mixture(sample: Floats, components: int) -> Background:
    return _maximised(fit_kmeans(sample, components), sample, lambda model: model.posteriors, _EM_STEPS)


def _maximised(
    model: Background, sample: Floats, assignment: Callable[[Background], Callable[[Floats], Floats]], steps: int
) -> Background:
    """Assign and re-estimate in turn. A component that gets no descriptor stays where it was."""
    floor = _VARIANCE_FLOOR * sample.var(axis=0).mean() + _TINY
    for _ in range(steps):
        counts, sums, squares = _split_moments(moments(sample, assignment(model), len(model.means), 2))
        masses = np.maximum(counts, np.float32(0.5))
        means = np.where(counts > 0.5, sums / masses, model.means)
        model = Background(masses[:, 0] / masses.sum(), means, np.maximum(squares / masses - means**2, floor))
    return model
