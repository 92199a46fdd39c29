import cv2
import numpy as np
import pytest
import scipy.ndimage
from support import picture

from goldsearch.descriptors import root_sift, sift
from goldsearch.descriptors.dense import DenseRootSift
from goldsearch.descriptors.grid import Lattice, dct_basis, patch_grid


def naive_root_sift(grey, left, top):
    """One descriptor as the textbook has it: interpolated angles, and tents over cells of 4 pixels."""
    down, across = np.gradient(scipy.ndimage.gaussian_filter(grey.astype(float), 0.7))
    magnitude, angle = np.hypot(across, down), np.arctan2(down, across) / (np.pi / 4)
    y, x = np.indices(grey.shape) + 0.5
    histograms = np.zeros((4, 4, 8))
    for row, column, direction in np.ndindex(4, 4, 8):
        tent = (1 - abs((x - left) / 4 - column - 0.5)).clip(0) * (1 - abs((y - top) / 4 - row - 0.5)).clip(0)
        histograms[row, column, direction] = (
            tent * magnitude * (1 - abs((angle - direction + 4) % 8 - 4)).clip(0)
        ).sum()
    return np.sqrt(histograms / histograms.sum()).ravel()


@pytest.mark.parametrize(
    ("across", "down", "expected"),
    [(3, 1, [4, 2, 0, 0, 0, 0, 0, 0]), (0, -2, [0, 0, 0, 0, 0, 0, 4, 0]), (-2, 2, [0, 0, 0, 4, 0, 0, 0, 0])],
)
def test_a_ramp_falls_in_its_directions(across, down, expected):
    y, x = np.indices((3, 3))
    towards = sift.gradients((100 + across * x + down * y).astype(np.uint8))
    assert sift.direction_planes(towards)[:, 0, 1].tolist() == expected


def test_float_gradients_are_split_in_proportion_to_their_angle():
    grey = np.random.default_rng(0).random((22, 30), np.float32)
    towards = sift.gradients(grey)
    sift.stretch_to_squares(towards)
    down, across = 2 * np.array(np.gradient(grey))[:, 1:-1, 1:-1]
    gaps = (np.arctan2(down, across) / (np.pi / 4) - np.arange(8)[:, None, None] + 4) % 8 - 4
    expected = np.hypot(across, down) * (1 - abs(gaps)).clip(0)
    np.testing.assert_allclose(sift.direction_planes(towards)[..., 1:-1], expected, atol=1e-3)


@pytest.mark.parametrize(("step", "spacing", "margin"), [(3, 6, 7), (5, 5, 0), (4, 6, 3), (3, 4, 9)])
def test_a_thinned_lattice_has_the_same_patches(step, spacing, margin):
    lattice = Lattice(41, 36, step, spacing, margin)
    thinned, kept = lattice.thinned()
    cells = np.arange(41 * 36).reshape(36, 41)[kept, kept].ravel()
    np.testing.assert_array_equal(cells[thinned.patch_cells()], lattice.patch_cells())


def test_root_sift_agrees_with_the_textbook():
    grey = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8), (0, 0), 1.5)
    grid = patch_grid(((16, 12),), 2)
    spectra = root_sift.root_sift(root_sift.cell_histograms([grey]), grid, 16).transpose(2, 0, 1)
    found = (dct_basis(16).T @ spectra).reshape(-1, 128)
    expected = np.array([naive_root_sift(grey, x * 64 - 8, y * 48 - 8) for x, y in grid.positions])
    lengths = np.linalg.norm(found, axis=1)
    assert np.median(np.vecdot(found, expected) / lengths) > 0.99
    assert lengths.min() > 0.9 * root_sift.LENGTH
    assert lengths.max() <= root_sift.LENGTH


@pytest.mark.parametrize(
    ("source", "size"),
    [(DenseRootSift(), 68), (DenseRootSift(frequencies=16, colour=False, step=3, bin_sizes=(5,)), 128)],
)
def test_descriptors_have_the_stated_size_and_a_symmetric_grid(source, size):
    local = source.extract(np.asarray(picture(1, (333, 211))))
    assert local.values.shape == (len(local.positions), size) == (len(local.values), source.size)
    np.testing.assert_allclose(np.sort(local.positions, axis=0), np.sort(1 - local.positions, axis=0), atol=1e-6)
