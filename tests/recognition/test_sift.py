"""The detector and the descriptor, against plain numpy and against OpenCV."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from tests.pictures import logo
from worker.features import histograms, keypoints
from worker.features.keypoints import LAYER, SCALE, SIGMA, UNIT, X, Y
from worker.features.sift import Sift, negative


@pytest.fixture(scope="module")
def stack():
    return next(keypoints.octaves(np.asarray(logo(1).convert("L"), np.float32), 0.5))


def gradients(stack, point, step, angle, side):
    """Length and direction on a turned grid around a keypoint, zero on the rim."""
    v, u = (np.mgrid[:side, :side] - (side - 1) / 2) * step * point[SCALE]
    cos, sin = np.cos(angle), np.sin(angle)
    places = [point[Y] + sin * u + cos * v, point[X] + cos * u - sin * v]
    dy, dx = np.gradient(
        ndimage.map_coordinates(stack[int(point[LAYER])], places, float, order=1, mode="nearest")
    )
    return np.pad(np.hypot(dx, dy)[1:-1, 1:-1], 1), np.arctan2(dy, dx)


def shares(direction, bins):
    """Linear interpolation between circular bins."""
    apart = (direction[..., None] * bins / (2 * np.pi) - np.arange(bins) + bins / 2) % bins - bins / 2
    return np.maximum(1 - abs(apart), 0)


@pytest.mark.parametrize("shape", [(9, 9), (30, 64), (70, 131)])
def test_each_layer_is_the_image_under_its_gaussian(shape):
    grey = np.random.default_rng(0).choice(np.float32([-100, 355]), shape)  # as far as enlarging overshoots
    expected = ndimage.gaussian_filter(grey, (SIGMA**2 - 0.25) ** 0.5, mode="nearest", truncate=2.7)
    for layer, found in enumerate(next(keypoints.octaves(grey, 0.5))):
        assert found / UNIT + 127.5 == pytest.approx(expected, abs=0.15)
        step = SIGMA * 2 ** (layer / 3) * (2 ** (2 / 3) - 1) ** 0.5
        expected = ndimage.gaussian_filter(expected, step, mode="nearest", truncate=2.7)


def test_extrema_are_those_of_the_difference_of_gaussians(stack):
    dog, expected = np.diff(stack.astype(float), axis=0), []
    earlier = np.zeros((3, 3, 3), bool)
    earlier[0, 1, 1] = earlier[1, 0] = earlier[1, 1, 0] = True
    for signed in (dog, -dog):
        before, after = (ndimage.maximum_filter(signed, footprint=f) for f in (earlier, np.flip(earlier)))
        peaks = (signed > before) & (signed >= after) & (signed > 2 * UNIT)
        for layer, y, x in np.argwhere(peaks[1:-1, 2:-2, 2:-2]) + np.array([1, 2, 2]):
            near = dog[layer, y - 1 : y + 2, x - 1 : x + 2]
            xx, yy = np.diff(near[1], 2)[0], np.diff(near[:, 1], 2)[0]
            xy = (near[2, 2] + near[0, 0] - near[0, 2] - near[2, 0]) / 4
            if 12 * (xx + yy) ** 2 < 13**2 * (xx * yy - xy * xy):
                expected.append((y, layer, x))
    y, layer, x = np.array(sorted(expected)).T
    found = keypoints.extrema(stack, 2.0)
    assert len(found) == len(expected) > 100
    assert (found[:, LAYER] == layer).all()
    assert abs(found[:, [X, Y]] - np.column_stack([x, y])).max() <= 1


def test_the_strongest_direction_is_among_the_orientations(stack):
    points = keypoints.extrema(stack, 4.0)[:40]
    owners, angles = histograms.orientations(stack, points)
    line = np.exp(-(((np.arange(12) - 5.5) * 0.8) ** 2) / (2 * 1.7**2))
    for number, point in enumerate(points):
        length, direction = gradients(stack, point, 0.8, 0, 12)
        votes = np.einsum("j,i,ji,jib->b", line, line, length, shares(direction, 36))
        best = ndimage.convolve1d(votes, [1, 4, 6, 4, 1], mode="wrap").argmax() * 2 * np.pi / 36
        assert np.cos(angles[owners == number] - best).max() > np.cos(np.radians(7))


def test_histograms_are_rootsift(stack):
    points = keypoints.extrema(stack, 4.0)[:40]
    angles = np.linspace(0, 6, len(points), dtype=np.float32)
    for point, angle, found in zip(points, angles, histograms.histograms(stack, points, angles), strict=True):
        length, direction = gradients(stack, point, histograms.STEP, angle, histograms.SIDE)
        cells = histograms.CELL_WEIGHTS
        plain = np.einsum("rj,ci,ji,jib->rcb", cells, cells, length, shares(-direction, 8)).ravel()
        plain = np.minimum(plain, 0.2 * np.linalg.norm(plain))
        assert found == pytest.approx(np.sqrt(plain / plain.sum()), abs=0.02)


def test_descriptors_agree_with_opencv():
    pixels = np.asarray(logo(2))
    found = Sift().extract(pixels)
    points, theirs = cv2.SIFT_create(enable_precise_upscale=True).detectAndCompute(pixels, None)
    likeness = np.sqrt(theirs / theirs.sum(axis=1, keepdims=True)) @ found.descriptors["sift"].T
    apart = np.linalg.norm(found.frames[likeness.argmax(axis=1), :2] - 0.5 - [p.pt for p in points], axis=1)
    assert (apart < 1.5).mean() > 0.7
    assert np.median(likeness.max(axis=1)) > 0.97


def test_the_negative_needs_no_second_extraction():
    pixels = np.asarray(logo(3))
    derived, extracted = negative(Sift().extract(pixels)), Sift().extract(255 - pixels)
    likeness = derived.descriptors["sift"] @ extracted.descriptors["sift"].T
    assert np.median(likeness.max(axis=1)) > 0.999
    assert np.median(np.cos(derived.frames[:, 3] - extracted.frames[likeness.argmax(axis=1), 3])) > 0.999


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3), (40, 40)])
def test_a_blank_image_of_any_shape_has_no_features(shape):
    assert len(Sift().extract(np.full((*shape, 3), 77, np.uint8))) == 0


def test_keypoints_that_are_not_finite_read_nothing_outside_the_image(stack):
    wild = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 2**31, 2**32, -1, 0, 1e-40])
    points = np.random.default_rng(0).choice(wild, (2000, 5))
    owners, angles = histograms.orientations(stack, points)
    assert len(owners) == len(angles) and (np.diff(owners) >= 0).all()
    assert histograms.histograms(stack, points, points[:, -1].copy()).shape == (2000, 128)
    assert histograms.histograms(stack, points[:0], angles[:0]).shape == (0, 128)


def test_a_board_of_equal_squares_has_a_keypoint_in_each():
    board = np.kron(np.indices((12, 12)).sum(axis=0) % 2 * 255, np.ones((6, 6))).astype(np.float32)
    found = keypoints.extrema(next(keypoints.octaves(board, 0.5)), 1.0)
    inner = found[((found[:, :2] > 12) & (found[:, :2] < 60)).all(axis=1)]
    assert len(inner) == 64 and inner[:, :2] % 6 == pytest.approx(2.5, abs=0.05)
