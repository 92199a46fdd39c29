"""The encoders with a background model, and the paper's switches, against their equations in plain float64."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power, logm
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from goldsearch.descriptors.local import LocalDescriptors
from goldsearch.encoders.background import fit_kmeans, fit_mixture
from goldsearch.encoders.ehg import Ehg
from goldsearch.encoders.fisher import Fisher
from goldsearch.encoders.gaussian import matrix_logarithm
from goldsearch.encoders.gold import Gold
from goldsearch.encoders.llc import Llc
from goldsearch.encoders.mixture import MixtureGold
from goldsearch.encoders.super_vector import SuperVector
from goldsearch.encoders.vlad import Vlad
from goldsearch.encoders.vlat import Vlat
from goldsearch.encoders.words import BagOfWords

SIZE, COMPONENTS = 5, 4
CENTRES = np.random.default_rng(0).normal(0, 2, (COMPONENTS, SIZE))
PYRAMID = ((1, 1), (2, 2), (1, 3))
WHOLE = {"levels": ((1, 1),), "level_weights": (1.0,), "soft": False, "power": 1.0}
UNITS = {"ridge": 0.01, "scale_free": False, "mean_weight": 1.0}


def descriptors(seed, count=600):
    random = np.random.default_rng(seed)
    mixing = np.eye(SIZE) + random.normal(0, 0.2, (SIZE, SIZE))
    values = CENTRES[random.integers(COMPONENTS, size=count)] + random.normal(0.2, 1, (count, SIZE)) @ mixing
    return LocalDescriptors(values.astype(np.float32), random.random((count, 2), np.float32))


SAMPLE, LOCAL = descriptors(1, 2000).values, descriptors(2)
X = LOCAL.values.astype(float)


def fitted(encoder):
    return replace(encoder, arrays={name: array.astype(np.float32) for name, array in encoder.fit(SAMPLE).items()})


def encoded(encoder, local=LOCAL):
    return encoder.finish(encoder.accumulate(local))


def assert_points_like(vector, expected, tolerance=1e-4):
    expected = np.concatenate([np.ravel(part) for part in expected])
    np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), atol=tolerance)


def nearest(model, values=X):
    return ((values[:, None] - model.means) ** 2).sum(axis=2).argmin(axis=1)


def posteriors(weights, means, variances):
    joint = weights * norm.pdf(X[:, None], means, np.sqrt(variances)).prod(axis=2)
    return (joint / joint.sum(axis=1, keepdims=True)).T


def upper(matrix):
    return (matrix * np.where(np.eye(SIZE), 1, 2**0.5))[np.triu_indices(SIZE)]


def flattened(mean, covariance):
    return np.concatenate([mean, upper(logm(covariance))])


def gold(weights, whitening=None):
    covariance = np.cov(X.T, aweights=weights, bias=True) + UNITS["ridge"] * np.eye(SIZE)
    covariance = covariance if whitening is None else whitening @ covariance @ whitening
    return flattened(np.average(X, axis=0, weights=weights), covariance)


@pytest.mark.parametrize(("parts", "kept"), [("both", slice(None)), ("mean", slice(5)), ("covariance", slice(5, None))])
def test_the_hard_pyramid_and_the_parts_of_gold(parts, kept):
    encoder = Gold(PYRAMID, (1.0, 1.0, 1.0), soft=False, power=1.0, parts=parts, **UNITS)
    x, y = LOCAL.positions.T
    insides = [(x * c // 1 == j) & (y * r // 1 == i) for c, r in PYRAMID for i, j in np.ndindex(r, c)]
    regions = [gold(inside)[kept] for inside in insides]
    assert_points_like(encoded(encoder), [region / np.linalg.norm(region) for region in regions], 2e-3)


def test_a_fitted_tangent_point_is_equation_8():
    whitening = fractional_matrix_power(np.cov(SAMPLE.T) + UNITS["ridge"] * np.eye(SIZE), -0.5)
    assert_points_like(encoded(fitted(Gold(tangent="fitted", **WHOLE, **UNITS))), [gold(None, whitening)], 5e-3)


@pytest.mark.parametrize("decades", np.arange(-1, 5.1, 0.25))
def test_the_logarithm_is_close_over_any_range(decades):
    values = np.append(0, np.geomspace(1e-3, 10**decades, 15)).astype(np.float32)
    found = matrix_logarithm(np.diag(values)[None], 1)[0]
    np.testing.assert_allclose(found, np.diag(np.log1p(values)), atol=0.045)


def test_mixture_gold_is_equations_12_to_14():
    encoder = fitted(MixtureGold(components=COMPONENTS, prior=0.0, **WHOLE, **UNITS))
    model = encoder.background
    assert_points_like(encoded(encoder), map(gold, posteriors(model.weights, model.means, model.variances)), 3e-3)


def test_a_component_that_a_picture_leaves_empty_is_the_backgrounds():
    encoder = fitted(MixtureGold(components=COMPONENTS, **WHOLE, **UNITS))
    model = encoder.background
    values = model.means[2] + LOCAL.values[:50] / 100
    found = encoded(encoder, LocalDescriptors(values, LOCAL.positions[:50]))
    means, covariances = model.means.astype(np.float64), np.array(list(map(np.diag, model.variances)), np.float64)
    means[2] = (values.sum(axis=0) + 10 * model.means[2]) / 60
    gaps, shift = values - means[2], model.means[2] - means[2]
    covariances[2] = (gaps.T @ gaps + 10 * (covariances[2] + np.outer(shift, shift))) / 60
    assert_points_like(found, map(flattened, means, covariances + UNITS["ridge"] * np.eye(SIZE)), 3e-3)
    assert not encoded(encoder, LocalDescriptors(values[:0], LOCAL.positions[:0])).any()


def test_without_a_prior_an_empty_component_is_zero_as_stored_indexes_have_it():
    encoder = fitted(MixtureGold(components=COMPONENTS, prior=0.0, **WHOLE, **UNITS))
    values = encoder.background.means[2] + LOCAL.values[:50] / 100
    vector = encoded(encoder, LocalDescriptors(values, LOCAL.positions[:50]))
    assert np.linalg.norm(vector.reshape(COMPONENTS, -1), axis=1) == pytest.approx([0, 0, 1, 0])


@pytest.mark.parametrize(("parts", "kept"), [("both", slice(2)), ("mean", slice(1)), ("variance", slice(1, 2))])
def test_vlad_and_fisher(parts, kept):
    vlad, fisher = (fitted(kind(COMPONENTS, power=1.0, parts=parts)) for kind in (Vlad, Fisher))
    model = vlad.background
    members, gaps = nearest(model) == np.arange(COMPONENTS)[:, None], X - model.means[:, None]
    expected = [np.einsum("kn,knd->kd", members, terms) for terms in (gaps, gaps**2 - model.variances[:, None])]
    assert_points_like(encoded(vlad), expected[kept])
    model = fisher.background
    shares = posteriors(model.weights, model.means, model.variances) / np.sqrt(model.weights)[:, None]
    z = (X - model.means[:, None]) / np.sqrt(model.variances)[:, None]
    assert_points_like(encoded(fisher), [np.einsum("kn,knd->kd", shares, t) for t in (z, (z**2 - 1) / 2**0.5)][kept])


@pytest.mark.parametrize("steps", [1, 3])
def test_ehg_is_map_adaptation_and_equations_4_and_5(steps):
    encoder = fitted(Ehg(COMPONENTS, relevance=0.5, steps=steps))
    prior, r = encoder.background, 0.5 * len(X)
    weights, means, variances = prior.weights, prior.means, prior.variances
    for _ in range(steps):
        shares = posteriors(weights, means, variances)
        counts = shares.sum(axis=1, keepdims=True)
        weights = (counts[:, 0] + r * prior.weights) / (len(X) + r)
        means = (shares @ X + r * prior.means) / (counts + r)
        variances = (shares @ X**2 + r * (prior.variances + prior.means**2)) / (counts + r) - means**2
    roots = np.sqrt(prior.weights)[:, None]
    expected = [
        roots * (means - prior.means) / prior.variances**0.5,
        roots / 2**0.5 * (variances / prior.variances - 1),
    ]
    np.testing.assert_allclose(encoder.unnormalised(encoder.accumulate(LOCAL)), np.ravel(expected), atol=1e-5)
    assert_points_like(encoded(encoder), expected)


def test_bag_of_words_and_its_kernels():
    plain = fitted(BagOfWords(20))
    other = descriptors(3)
    first, second = (np.bincount(nearest(plain.background, d.values), minlength=20) / 600 for d in (LOCAL, other))
    assert_points_like(encoded(plain), [first])
    hellinger, mapped = replace(plain, power=0.5), replace(plain, kernel_map=True)
    assert encoded(hellinger) @ encoded(hellinger, other) == pytest.approx(np.sqrt(first * second).sum(), abs=1e-5)
    chi2 = (2 * first * second / (first + second)).sum()
    assert encoded(mapped) @ encoded(mapped, other) == pytest.approx(chi2, abs=0.01)


def test_llc_pools_the_best_affine_combinations():
    encoder = fitted(Llc(30, neighbours=3))
    centres, codes = encoder.background.means, np.zeros((len(X), 30))
    for code, x in zip(codes, X, strict=True):
        first, *others = words = np.argsort(((centres - x) ** 2).sum(axis=1))[:3]
        along = np.linalg.lstsq((centres[others] - centres[first]).T, x - centres[first])[0]
        code[words] = 1 - along.sum(), *along
    assert_points_like(encoded(encoder), [codes.max(axis=0)], 3e-3)


def test_super_vectors_and_vlat():
    super_vector, vlat = fitted(SuperVector(COMPONENTS)), fitted(Vlat(COMPONENTS, power=1.0))
    model, length, supers, tensors = vlat.background, np.linalg.norm(SAMPLE, axis=1).mean(), [], []
    for word, centre in enumerate(model.means):
        gaps, usual = X[nearest(model) == word] - centre, SAMPLE[nearest(model, SAMPLE) == word] - centre
        supers.append(np.sqrt(len(gaps)) * np.append(length, gaps.mean(axis=0)))
        tensors.append(upper(gaps.T @ gaps - len(gaps) * usual.T @ usual / len(usual)))
    assert_points_like(encoded(super_vector), supers)
    assert_points_like(encoded(vlat), tensors)


KINDS = [Vlad, Fisher, Ehg, BagOfWords, Llc, SuperVector, Vlat, MixtureGold]


def on_a_pyramid(kind):
    extra = {"level_weights": (1.0, 1.0, 1.0), "prior": 10.0, **UNITS} if kind is MixtureGold else {}
    return fitted(kind(components=6, levels=PYRAMID, soft=False, **extra))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cut", [0, 1, 250])
def test_summaries_merge(kind, cut):
    encoder = on_a_pyramid(kind)
    parts = [LocalDescriptors(LOCAL.values[s], LOCAL.positions[s]) for s in (slice(cut), slice(cut, None))]
    merged = encoder.finish(encoder.merge(*map(encoder.accumulate, parts)))
    assert (merged.shape, merged.dtype) == ((encoder.size(SIZE),), np.float32)
    assert merged @ encoded(encoder) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_region_holds_its_own_descriptors_alone(kind):
    encoder, corner = on_a_pyramid(kind), (LOCAL.positions < 0.5).all(axis=1)
    alone = encoded(encoder, LocalDescriptors(LOCAL.values[corner], LOCAL.positions[corner])).reshape(8, -1)
    assert alone.any(axis=1).tolist() == [True, True, False, False, False, True, True, False]
    if kind is not Ehg:  # whose regions are not normalised one by one
        assert_points_like(alone[1] * 2, [encoded(encoder).reshape(8, -1)[1]], 5e-3)


def test_fitting_finds_the_clusters_as_scikit_learn_does():
    ours, theirs = fit_mixture(SAMPLE, 8), GaussianMixture(8, covariance_type="diag", random_state=0).fit(SAMPLE)
    densities = norm.pdf(SAMPLE[:, None], ours.means, np.sqrt(ours.variances)).prod(axis=2)
    assert np.log(densities @ ours.weights).mean() > theirs.score(SAMPLE) - 0.05


def test_a_sample_that_is_mostly_zeros_wastes_no_centres():
    model = fit_kmeans(np.concatenate([np.zeros((5000, SIZE), np.float32), SAMPLE]), 8)
    assert len(np.unique(model.means, axis=0)) == 8
    assert model.variances.min() > 0
