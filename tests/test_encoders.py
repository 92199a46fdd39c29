import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goldsearch.descriptors.local import LocalDescriptors
from goldsearch.encoders.gaussian import half_vectorised, matrix_logarithm, weighted_gaussians
from goldsearch.encoders.gold import Gold
from goldsearch.encoders.normalise import l2_normalised, power_normalised
from goldsearch.encoders.pyramid import Tiling, tent_weights

seeds = st.integers(0, 2**32)


def floats(values):
    return np.array(values, np.float32)


def descriptors(seed, count, size):
    random = np.random.default_rng(seed)
    positions = random.random((count, 2))
    values = random.normal(size=(count, size)) @ random.normal(size=(size, size)) * 20
    return LocalDescriptors(floats(values + 100 * positions @ random.normal(size=(2, size))), floats(positions))


def naive_gold(encoder, local):
    """The paper's equations, one region at a time, in float64."""
    regions, values, (x, y) = [], local.values.astype(float), local.positions.T
    for (columns, rows), level_weight in zip(encoder.levels, encoder.level_weights, strict=True):
        for row, column in np.ndindex(rows, columns):
            weights = (1 - abs(x * columns - column - 0.5)).clip(0) * (1 - abs(y * rows - row - 0.5)).clip(0)
            covariance = np.atleast_2d(np.cov(values.T, aweights=weights, bias=True))
            identity = np.eye(len(covariance))
            eigenvalues, basis = np.linalg.eigh(covariance)
            log = basis * np.log(eigenvalues + encoder.ridge) @ basis.T
            log -= encoder.scale_free * np.trace(log) / len(log) * identity
            upper = [log[i, j] * (1 if i == j else 2**0.5) for i in range(len(log)) for j in range(i, len(log))]
            vector = np.concatenate([encoder.mean_weight * np.average(values, axis=0, weights=weights), upper])
            vector = np.sign(vector) * abs(vector) ** encoder.power
            regions.append(level_weight * vector / np.linalg.norm(vector))
    return np.concatenate(regions) / np.linalg.norm(regions)


def test_weighted_gaussian_by_hand():
    found = weighted_gaussians(floats([[0, 0], [4, 8]]), Tiling(np.arange(2), np.arange(3), floats([[3, 1], [0, 0]])))
    np.testing.assert_allclose(found.means, [[1, 2], [0, 0]], atol=1e-6)
    np.testing.assert_allclose(found.covariances, [[[3, 6], [6, 12]], np.zeros((2, 2))], atol=1e-5)


def test_tents_by_hand():
    weights = tent_weights(floats([[0.25, 0.25], [0.5, 0.25], [1, 1]]), ((1, 1), (2, 2)))
    np.testing.assert_allclose(weights.T, [[0.5625, 1, 0, 0, 0], [0.75, 0.5, 0.5, 0, 0], [0.25, 0, 0, 0, 0.25]])


def test_half_vector_and_normalisation_by_hand():
    np.testing.assert_allclose(half_vectorised(floats([[[1, 2], [2, 3]]])), [[1, 2 * 2**0.5, 3]], rtol=1e-6)
    np.testing.assert_allclose(l2_normalised(power_normalised(floats([9, -16, 0]), 0.5)), [0.6, -0.8, 0], rtol=1e-6)
    assert not l2_normalised(floats([0, 0])).any()


@given(seeds, st.integers(1, 70), st.floats(-2, 4.5), st.sampled_from([4e-6, 10.0]))
def test_logarithm_agrees_with_eigendecomposition(seed, size, decades, ridge):
    random = np.random.default_rng(seed)
    basis = np.linalg.qr(random.normal(size=(size, size)))[0]
    values = ridge * 10 ** random.uniform(-4, decades, size) * random.integers(0, 2, size)
    found = matrix_logarithm(floats([basis * values @ basis.T]), ridge)[0]
    assert np.linalg.norm(found - basis * np.log(values + ridge) @ basis.T, 2) < 0.045


@given(seeds, st.integers(1, 20), st.sampled_from([((1, 1),), ((1, 1), (2, 2), (4, 4)), ((1, 3),)]), st.booleans())
def test_gold_agrees_with_the_naive_equations(seed, size, levels, scale_free):
    encoder = Gold(levels, tuple(1.0 + n for n in range(len(levels))), tiles=64, scale_free=scale_free)
    local = descriptors(seed, 1500, size)
    vector = encoder.finish(encoder.accumulate(local))
    assert vector.shape == (encoder.size(size),)
    assert vector.dtype == np.float32
    assert vector @ naive_gold(encoder, local) > 0.998


@given(seeds, st.integers(0, 400))
def test_merged_summaries_equal_the_summary_of_everything(seed, cut):
    encoder, local = Gold(tiles=64), descriptors(seed, 400, 6)
    parts = [LocalDescriptors(local.values[s], local.positions[s]) for s in (slice(cut), slice(cut, None))]
    merged = encoder.finish(encoder.merge(*map(encoder.accumulate, parts)))
    assert merged @ encoder.finish(encoder.accumulate(local)) == pytest.approx(1, abs=1e-3)


def test_a_region_without_descriptors_is_zero():
    encoder, local = Gold(), descriptors(0, 50, 4)
    regions = encoder.finish(encoder.accumulate(LocalDescriptors(local.values, local.positions / 5))).reshape(5, -1)
    assert regions.any(axis=1).tolist() == [True, True, False, False, False]
