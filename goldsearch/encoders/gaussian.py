"""Weighted Gaussians of local descriptors, and their log-Euclidean map.

Section 3 of Serra, Grana, Manfredi and Cucchiara, "GOLD: Gaussians of Local Descriptors for image representation".
"""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from goldsearch.arrays import Floats, Integers
from goldsearch.encoders.pyramid import Tiling
from goldsearch.symmetry import SignedPermutation

_OVERSHOOT = 1.35  # Y may go a little below zero, which saves a product now and then
_ORIGIN_SAMPLE = 128
_RUN = 1400  # descriptors gathered at a time, so that they stay in the cache
_SMALL_MATRIX = 96
_STRETCH = 1.35  # beyond this, the error grows quickly
_TINY = np.float32(1e-12)


@dataclass(frozen=True)
class Gaussians:
    """One Gaussian for each region. A region without descriptors has zeros throughout."""

    weights: Floats
    """(regions,): the total weight of the descriptors."""
    means: Floats
    """(regions, size)"""
    covariances: Floats
    """(regions, size, size)"""


def weighted_gaussians(
    values: Floats, tiling: Tiling, *, masses: Floats | None = None, is_zero: NDArray[np.bool_] | None = None
) -> Gaussians:
    """Equations 2 and 3 for each region, with weights, from (count, size) descriptors.

    With (count,) `masses`, which weight each descriptor besides, these are equations 13 and 14.
    Descriptors that are known to be zero are only counted.
    """
    starts = tiling.bounds[:-1]
    counts = tiling.bounds[1:] - starts if masses is None else np.add.reduceat(masses[tiling.order], starts)
    totals, size, origin = tiling.weights @ counts.astype(np.float32), values.shape[1], None
    if is_zero is None:
        # Moments about a typical descriptor lose far less to float32 rounding than moments about zero.
        sample = values.take(tiling.order[:: len(tiling.order) // _ORIGIN_SAMPLE + 1], axis=0)
        origin = np.ones(len(sample), np.float32) @ sample / np.float32(max(len(sample), 1))
    else:
        tiling = tiling.among(~is_zero[tiling.order])
    sums, products = _tile_moments(values, tiling, origin, masses)
    shares = tiling.weights / np.maximum(totals, _TINY)[:, None]
    shifts = shares @ sums
    moments = (shares @ products.reshape(len(sums), size * products.shape[2])).reshape(len(shares), size, -1)
    means = shifts if origin is None else (shifts + origin) * (totals > 0)[:, None]
    return Gaussians(totals, means, moments[..., :size] - outer_products(shifts))


def _tile_moments(
    values: Floats, tiling: Tiling, origin: Floats | None, masses: Floats | None
) -> tuple[Floats, Floats]:
    """Each tile's sums of x and of x x', taken once however many regions share it."""
    order, bounds, size = tiling.order, tiling.bounds.tolist(), values.shape[1]
    roots = np.ones(len(order), np.float32) if masses is None else np.sqrt(masses[order])
    sums, products = np.empty((len(bounds) - 1, size), np.float32), _matrices(len(bounds) - 1, size)
    first = end = 0
    for total, product, start, stop in zip(sums, products[..., :size], bounds, bounds[1:], strict=False):
        if stop > end:
            first, end = start, max(stop, start + _RUN)
            run = values.take(order[first:end], axis=0)
            if origin is not None:
                run -= origin
            if masses is not None:
                run *= roots[first:end, None]
        group = run[start - first : stop - first]
        np.dot(roots[start:stop], group, out=total)
        np.matmul(group.T, group, out=product)
    return sums, products


def _matrices(count: int, size: int) -> Floats:
    """Room for square matrices. Rows of 128 numbers get zeros appended, or a column would fall in few cache sets."""
    matrices = np.empty((count, size, size + (4 if size % 64 == 0 else 0)), np.float32)
    matrices[..., size:] = 0
    return matrices


def pooled(first: Gaussians, second: Gaussians) -> Gaussians:
    """The Gaussians of two sets of descriptors taken together."""
    totals = first.weights + second.weights
    share = (second.weights / np.maximum(totals, _TINY))[:, None]
    gaps = second.means - first.means
    mix = share[:, :, None]
    covariances = (1 - mix) * first.covariances + mix * second.covariances + mix * (1 - mix) * outer_products(gaps)
    return Gaussians(totals, first.means + share * gaps, covariances)


def outer_products(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None, :]


def matrix_logarithm(covariances: Floats, ridge: float) -> Floats:
    """Equation 5: log(C + ridge * I) for a stack of positive semi-definite matrices.

    With Y = I - C / top, the power Y^(2^k) is nearly exp(-2^k C / top), and a logarithm is an integral of such
    exponentials. So a weighted sum of Y, Y^2, Y^4, ... gives it to about 0.04 in some 9 matrix products,
    which BLAS does several times faster than LAPACK finds the eigenvectors.

    Each squaring doubles the small eigenvalues of I - Y. Stretching I - Y after each one, which costs only a shift
    of the diagonal, makes them grow faster and saves a quarter of the products.
    """
    size = covariances.shape[-1]
    flat = covariances.reshape(len(covariances), -1)
    bound = math.sqrt(np.vecdot(flat, flat).max())  # no eigenvalue exceeds the Frobenius norm
    squarings = math.ceil(math.log2(max(bound / ridge / _OVERSHOOT * _STRETCH, 16)) / math.log2(2 * _STRETCH))
    top, (constant, *weights) = _logarithm_weights(squarings)
    power, spare = _matrices(len(flat), size), _matrices(len(flat), size)
    diagonals = np.s_[:, :: power.shape[2] + 1]
    np.multiply(covariances, np.float32(-_STRETCH / (ridge * top)), out=power[..., :size])
    power.reshape(len(flat), -1)[diagonals] += _STRETCH
    total = power.reshape(len(flat), -1) * np.float32(weights[0])
    total[diagonals] += constant + math.log(ridge)
    for weight in weights[1:]:
        square = power[..., :size]
        # Given the transpose, BLAS computes one triangle only, but without its kernels for small matrices.
        np.matmul(square, square.mT if size > _SMALL_MATRIX else square, out=spare[..., :size])
        power, spare = spare, power
        power.reshape(total.shape)[diagonals] -= _STRETCH * (_STRETCH - 1)
        cv2.scaleAdd(power.reshape(total.shape), weight, total, dst=total)
    return total.reshape(power.shape)[..., :size]


@cache
def _logarithm_weights(squarings: int) -> tuple[float, list[float]]:
    """`top`, and the weights of 1, y and each squaring of y that best give log(1 + x), where y = 1 - x / top."""
    top = (2 * _STRETCH) ** squarings / _STRETCH
    logarithms = np.linspace(0, math.log1p(top * _OVERSHOOT), round(16 * squarings * _STRETCH**4) + 16)
    powers = [np.ones_like(logarithms), _STRETCH * (1 - np.expm1(logarithms) / top)]
    for _ in range(squarings):
        powers.append(powers[-1] ** 2 - _STRETCH * (_STRETCH - 1))
    return top, np.linalg.lstsq(np.transpose(powers), logarithms)[0].tolist()


def at_tangent_point(covariances: Floats, ridge: float, whitening: Floats, strongest: float) -> tuple[Floats, float]:
    """The argument of equation 8's logarithm, W (C + ridge * I) W, again as matrices and a ridge.

    W is P^(-1/2), and `strongest` is the largest eigenvalue of P.
    """
    least = ridge / strongest
    excess = ridge * whitening @ whitening - least * np.eye(len(whitening), dtype=np.float32)
    return whitening @ covariances @ whitening + excess, least


def without_mean_eigenvalue(matrices: Floats) -> Floats:
    """Subtract the mean eigenvalue. For a logarithm, that takes out the covariance's overall scale."""
    size = matrices.shape[-1]
    flat = matrices.reshape(len(matrices), -1).copy()
    diagonals = flat[:, :: size + 1]
    diagonals -= diagonals.sum(axis=1, keepdims=True) / size
    return flat.reshape(matrices.shape)


def half_vectorised(matrices: Floats) -> Floats:
    """Equation 7: the upper triangles, with entries off the diagonal times sqrt(2), which keeps inner products."""
    entries, scales = _upper_triangle(matrices.shape[-1])
    return matrices.reshape(len(matrices), -1).take(entries, axis=1) * scales


@cache
def _upper_triangle(size: int) -> tuple[Integers, Floats]:
    rows, columns = np.triu_indices(size)
    return rows * size + columns, np.where(rows == columns, 1, np.sqrt(2)).astype(np.float32)


def half_vector_reorientation(descriptors: SignedPermutation) -> SignedPermutation:
    """What a signed permutation of the descriptors does to a half-vectorised function of their covariance."""
    size = len(descriptors.order)
    entries, _ = _upper_triangle(size)
    places = np.zeros((size, size), np.int64)
    places.flat[entries] = np.arange(len(entries))
    matrix = descriptors.outer(descriptors)
    return SignedPermutation(np.maximum(places, places.T).ravel()[matrix.order[entries]], matrix.signs[entries])
