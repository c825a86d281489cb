"""Rectifying, aligning and comparing, against plain numpy."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from tests.pictures import clutter, logo
from worker.verification import alignment, overlap, photometric, warp

EXTENT = np.float32([1, 0.75])
HOMOGRAPHY = np.array([[50, -12, 330], [9, 55, 250], [0.2, -0.1, 1.0]])
CORNERS = np.array([[[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]]) * EXTENT


def rgba(image):
    return np.array(image.convert("RGBA"))


def levelled(pixels):
    return warp.levelled(warp.grey(pixels))


@pytest.mark.parametrize("x", [330, 635])
def test_rectifying_samples_through_the_homography(x):
    pixels, homography = np.asarray(clutter(1)), np.array([[50, -12, x], [9, 55, 250], [0.01, -0.02, 1.0]])
    seen = warp.rectify(warp.pyramid(pixels), homography, EXTENT, 30, 40, 2)
    v, u = np.mgrid[-2:32, -2:42] + 0.5
    places = cv2.perspectiveTransform(np.dstack([u - 20, v - 15]) / 40, homography) - 0.5
    plain = [
        ndimage.map_coordinates(plane, places.T[::-1], float, order=1, mode="nearest")
        for plane in pixels.T.mT
    ]
    assert abs(seen[..., :3] - np.array(plain).T).max() < 2
    assert (seen[..., 3] == (places[..., 0] < 640)).all()


def test_levelling_removes_the_local_mean_and_contrast():
    pixels = rgba(logo(1, (47, 31)))
    grey = pixels[..., :3] @ (np.array([77, 150, 29]) / 256)
    taps = np.array([0.21, 0.58, 0.21])
    detail = ndimage.convolve(grey, np.outer(taps, taps), mode="nearest")
    detail -= ndimage.uniform_filter(grey, 9, mode="nearest")
    plain = detail / np.sqrt(ndimage.uniform_filter(detail**2, 9, mode="nearest") + 25)
    assert levelled(pixels) == pytest.approx(plain, abs=1e-3)


def test_alignment_finds_the_perspective_that_the_matches_missed():
    query = warp.pyramid(np.asarray(logo(4, (640, 480)).resize((160, 120)).resize((640, 480))))
    truth = np.array([[300, -20, 320], [30, 290, 240], [0.15, -0.1, 1.0]])
    template = levelled(warp.rectify(query, truth, EXTENT, 30, 40, 0))
    found, centre = truth.copy(), np.float32([[0, 0, 320, 240]])
    found[2, :2], found[:2, :2] = 0, np.reshape(warp.local_map(truth), (2, 2))

    def error(homography):
        return abs(
            cv2.perspectiveTransform(CORNERS, homography) - cv2.perspectiveTransform(CORNERS, truth)
        ).max()

    assert error(found) > 15
    assert error(alignment.refine(query, template, EXTENT, found, centre)) < 5


def test_shapes_are_correlated_where_the_query_reaches():
    own, other = np.random.default_rng(0).normal(size=(2, 20, 30)).astype(np.float32)
    other += own
    seen = np.ones((20, 30, 4), np.uint8)
    seen[:, 24:, 3] = 0

    def correlation(first, second):
        return (first * second).sum() / np.sqrt((first**2).sum() * (second**2).sum())

    def bare(image):
        image = image - image.sum(axis=1, keepdims=True) / 25
        return image - image.sum(axis=0) / 21

    first, second = own[:, :24], other[:, :24]
    visible = (first**2).sum() / (own**2).sum()
    expected = (
        correlation(first, second),
        correlation(bare(first), bare(second)),
        (bare(first) ** 2).sum(),
        visible,
    )
    assert photometric.shapes(own, other, seen) == pytest.approx(expected, rel=1e-3)


def test_colours_are_compared_cell_by_cell():
    template, seen = rgba(logo(1, (42, 30))), rgba(logo(1, (42, 30)))[..., [1, 0, 2, 3]].copy()
    seen[..., 3], detail = 1, levelled(template)
    weight = abs(detail).reshape(10, 3, 14, 3).sum(axis=(1, 3)).ravel()
    weight /= weight.sum()

    def hues(pixels):
        red, green, blue, _ = pixels.reshape(10, 3, 14, 3, 4).mean(axis=(1, 3)).reshape(-1, 4).T
        return np.array([red - green, 0.6 * ((red + green) / 2 - blue)]) / ((red + green + blue) / 3 + 30)

    own, other = hues(template), hues(seen)
    shift = (other - own) @ weight
    first, second = own - (own @ weight)[:, None], other - (other @ weight)[:, None]
    soft = [hue / np.sqrt((hue**2).sum(0) + 0.04) for hue in (own, other - 0.6 * shift[:, None])]
    energies = [(hue**2).sum(0) @ weight + 1e-3 for hue in (first, second)]
    expected = (
        (soft[0] * soft[1]).sum(0) @ weight,
        (first * second).sum(0) @ weight / np.sqrt(np.prod(energies)),
        np.hypot(*shift),
        np.hypot(*(first - second)) @ weight,
    )
    assert photometric.colours(template, seen, detail) == pytest.approx(expected, abs=1e-3)
    assert photometric.colours(template, seen[..., [0, 0, 0, 3]].copy(), detail) == (0, 0, 0, 0)


def test_overlaps_are_those_of_the_polygons():
    rng = np.random.default_rng(2)
    turned = [(rng.uniform(200, 300, 2), rng.uniform(30, 200, 2), rng.uniform(0, 360)) for _ in range(12)]
    quads = np.array([cv2.boxPoints(box) for box in turned], np.float32)
    shared = np.array([[cv2.intersectConvexConvex(a, b)[0] for b in quads] for a in quads])
    area = np.array([cv2.contourArea(quad) for quad in quads])
    quads[::2] = quads[::2, ::-1]  # as mirrored things run
    pairs, (union, covered) = overlap.overlaps(quads, 500, 500), np.array([np.eye(12)] * 2)
    union[pairs.first, pairs.second], covered[pairs.first, pairs.second] = pairs.union, pairs.covered
    assert union == pytest.approx(shared / (area + area[:, None] - shared), abs=0.1)
    assert covered == pytest.approx(shared / np.minimum.outer(area, area), abs=0.12)
