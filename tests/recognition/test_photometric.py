"""Rectifying, aligning and comparing, against plain numpy."""

from itertools import combinations

import cv2
import numpy as np
import pytest
from scipy import linalg, ndimage

from tests.pictures import clutter, logo
from worker.verification import contours, overlap, silhouettes
from worker.verification.photometric import alignment, differences, interior, warp
from worker.verification.photometric.correlation import colours, shapes

EXTENT = np.float32([1, 0.75])
HOMOGRAPHY = np.array([[50, -12, 330], [9, 55, 250], [0.2, -0.1, 1.0]])
CORNERS = np.array([[[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]]) * EXTENT


def rgba(image):
    return np.array(image.convert("RGBA"))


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


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1)])
def test_a_query_that_is_one_pixel_thin_is_sampled_within_itself(shape):
    seen = warp.rectify(warp.pyramid(np.full((*shape, 3), 77, np.uint8)), HOMOGRAPHY, EXTENT, 6, 7, 0)
    assert (seen[..., :3] == 77).all()


@pytest.mark.parametrize("size", [(47, 31), (48, 6), (6, 33), (1, 1)])
def test_levelling_removes_the_local_mean_and_contrast(size):
    pixels = rgba(logo(1).resize(size))
    grey = pixels[..., :3] @ (np.array([77, 150, 29]) / 256)
    taps = np.array([0.21, 0.58, 0.21])
    detail = ndimage.convolve(grey, np.outer(taps, taps), mode="nearest")
    detail -= ndimage.uniform_filter(grey, 9, mode="nearest")
    plain = detail / np.sqrt(ndimage.uniform_filter(detail**2, 9, mode="nearest") + 25)
    assert warp.levelled(pixels) == pytest.approx(plain, abs=1e-3)


def test_alignment_finds_the_perspective_that_the_matches_missed():
    query = warp.pyramid(np.asarray(logo(4, (640, 480)).resize((160, 120)).resize((640, 480))))
    truth = np.array([[300, -20, 320], [30, 290, 240], [0.15, -0.1, 1.0]])
    template = warp.levelled(warp.rectify(query, truth, EXTENT, 30, 40, 0))
    found, centre = truth.copy(), np.float32([[0, 0, 320, 240]])
    found[2, :2], found[:2, :2] = 0, np.reshape(warp.local_map(truth), (2, 2))

    def error(homography):
        return abs(
            cv2.perspectiveTransform(CORNERS, homography) - cv2.perspectiveTransform(CORNERS, truth)
        ).max()

    assert error(found) > 15
    assert error(alignment.refine(query, template, EXTENT, found, centre)) < 5


@pytest.mark.parametrize("x", [320, 560])
def test_alignment_takes_the_steps_of_a_plain_lucas_kanade(x):
    query = warp.pyramid(np.asarray(logo(4, (640, 480)).resize((160, 120)).resize((640, 480))))
    start = np.array([[300, -20, x], [30, 290, 240], [0, 0, 1.0]])
    template = warp.levelled(
        warp.rectify(query, np.add(start, [[6, 0, 5], [0, -8, 3], [0, 0, 0]]), EXTENT, 30, 40, 0)
    )
    pairs = np.float32([[0, 0, x + 4, 244], [0.2, -0.1, x + 69, 220]])

    def descent(gx, gy, u, v):
        return np.array(
            [gx * u, gx * v, gx, gy * u, gy * v, gy, -(gx * u + gy * v) * u, -(gx * u + gy * v) * v]
        )

    seen = warp.rectify(query, start, EXTENT, 30, 40, 5)
    inner, (one, zero) = seen[6:-6, 6:-6, 3] > 0, np.array([[1, 1], [0, 0]])
    v, u = ((np.mgrid[1:29, 1:39] + 0.5).T - (15, 20)).T[:, inner] / 40
    gy, gx = np.array(np.gradient(template))[:, 1:-1, 1:-1][:, inner] * 40
    values, rows = template[1:-1, 1:-1][inner], descent(gx, gy, u, v)
    anchors = np.hstack([descent(one, zero, *pairs.T[:2]), descent(zero, one, *pairs.T[:2])])
    errors = cv2.perspectiveTransform(pairs[None, :, 2:], np.linalg.inv(start))[0] - pairs[:, :2]
    prior = 40**2 * (0.7 * anchors @ anchors.T + np.diag([0.4, 0.4, 0.01, 0.4, 0.4, 0.01, 0.6, 0.6]))
    change = np.zeros(9)
    for _ in range(6):
        moved = (np.eye(3) + change.reshape(3, 3)) @ [u, v, np.ones_like(u)]
        places = moved[1::-1] / moved[2] * 40 + [[19.495], [24.495]]
        warped = ndimage.map_coordinates(warp.levelled(seen), places, order=1, mode="nearest")
        pull = (
            rows @ (warped @ values / (values @ values) * values - warped)
            + 0.7 * 40**2 * anchors @ errors.T.ravel()
        )
        change[:8] += (step := np.linalg.solve(0.7 * rows @ rows.T + prior, pull - prior @ change[:8]))
        if abs(step).max() * 40 < 0.2:
            break
    plain = start @ (np.eye(3) + change.reshape(3, 3))
    assert alignment.refine(query, template, EXTENT, start, pairs) == pytest.approx(plain, rel=1e-3, abs=2e-3)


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
    assert shapes(own, other, seen) == pytest.approx(expected, rel=1e-3)


def test_colours_are_compared_cell_by_cell():
    template, seen = rgba(logo(1, (42, 30))), rgba(logo(1, (42, 30)))[..., [1, 0, 2, 3]].copy()
    seen[..., 3], detail = 1, warp.levelled(template)
    weight = abs(detail).reshape(10, 3, 14, 3).sum(axis=(1, 3)).ravel()
    weight /= weight.sum()

    def hues(pixels):
        red, green, blue, _ = pixels.reshape(10, 3, 14, 3, 4).mean(axis=(1, 3)).reshape(-1, 4).T
        return np.array([red - green, 0.6 * ((red + green) / 2 - blue)]) / ((red + green + blue) / 3 + 30)

    own, other = hues(template), hues(seen)
    shift = (other - own) @ weight
    first, second = own - (own @ weight)[:, None], other - (other @ weight)[:, None]
    energies = [(hue**2).sum(0) @ weight + 1e-3 for hue in (first, second)]
    expected = (
        (first * second).sum(0) @ weight / np.sqrt(np.prod(energies)),
        np.hypot(*shift),
        np.hypot(*(first - second)) @ weight,
    )
    assert colours(template, seen, detail) == pytest.approx(expected, abs=1e-3)
    assert colours(template, seen[..., [0, 0, 0, 3]].copy(), detail) == (0, 0, 0)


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


def test_blocks_are_correlated_at_their_best_shift():
    rng = np.random.default_rng(3)
    own, other = rng.normal(size=(19, 34)).astype(np.float32), rng.normal(size=(23, 38)).astype(np.float32)
    other[1:20, 4:38] += own
    best, own_energy, other_energy = differences.correlations(own, other).transpose(2, 0, 1)
    for row, column in np.ndindex(2, 4):
        y, x = 1 + 8 * row, 1 + 8 * column
        block = own[y : y + 8, x : x + 8]
        under = np.lib.stride_tricks.sliding_window_view(other[y : y + 12, x : x + 12], (8, 8))
        energy = (under**2).sum(axis=(2, 3))
        plain = ((under * block).sum(axis=(2, 3)) / np.sqrt(energy * (block**2).sum() + 1)).max()
        assert (best[row, column], own_energy[row, column], other_energy[row, column]) == pytest.approx(
            (plain, (block**2).mean(), energy[2, 2] / 64), abs=1e-4
        )


def test_colours_are_compared_in_the_light_of_the_blocks_that_agree():
    rng, template = np.random.default_rng(5), rgba(logo(1, (80, 64)))
    seen = np.pad(np.uint8(template * (0.8, 0.9, 1, 1)), ((2, 2), (2, 2), (0, 0)))
    seen[2:34, 2:42] = rgba(logo(2, (40, 32)))
    shown, agrees = rng.random((2, 8, 10)) < 0.8
    own, other = (
        each[..., :3].reshape(8, 2, 4, 10, 2, 4, 3).mean(axis=(2, 5)).swapaxes(1, 2)[shown].reshape(-1, 4, 3)
        for each in (template, seen[2:-2, 2:-2])
    )
    weight, mine, theirs = agrees[shown] + 0.01, own.mean(axis=1) + 40, other.mean(axis=1) + 40
    gain = weight @ theirs / (weight @ mine)
    faithful = (abs(np.log(theirs / mine / gain)) < np.log(1.16)).all(axis=1).sum() / (shown.sum() + 3)
    residual = np.quantile(
        abs(gain * own - other).max(axis=2).mean(axis=1).round(), 0.2, method="inverted_cdf"
    )
    assert differences.colours(template, seen, shown, agrees) == pytest.approx(
        (faithful, np.log(residual + 3))
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_core_is_the_rectangle_with_the_greatest_sum(seed):
    gains = np.random.default_rng(seed).normal(size=(5, 6)).astype(np.float32)
    rectangles = [
        (x0, y0, x1, y1) for x0, x1 in combinations(range(7), 2) for y0, y1 in combinations(range(6), 2)
    ]
    assert differences.core(gains) == max(rectangles, key=lambda r: gains[r[1] : r[3], r[0] : r[2]].sum())


def test_a_contour_has_the_moments_and_rings_of_its_area():
    corners = np.array([[30, 20], [150, 40], [80, 60], [120, 130], [40, 110]])
    grey = cv2.GaussianBlur(cv2.fillPoly(np.zeros((150, 180), np.uint8), [corners], 200), (3, 3), 0.6)
    shapes, area = contours.of_picture(grey), np.argwhere(grey > 98)[:, ::-1] + 0.5
    nearest = abs(shapes.frames[:, contours.XX] - linalg.sqrtm(np.cov(area.T))[0, 0]).argmin()
    frame, rings = shapes.frames[nearest], shapes.rings[nearest]
    root = frame[[contours.XX, contours.XY, contours.XY, contours.YY]].reshape(2, 2)
    assert frame[:2] == pytest.approx(area.mean(axis=0), abs=0.3)
    assert root @ root == pytest.approx(np.cov(area.T), abs=6)
    rays = np.exp(2j * np.pi * np.arange(contours.RAYS) / contours.RAYS)
    points = np.arange(1, contours.RINGS + 1)[:, None] * contours.RING_STEP * rays
    x, y = (np.dstack([points.real, points.imag]) @ root + frame[:2] - 0.5).transpose(2, 0, 1)
    inside = ndimage.map_coordinates(grey, [y, x], order=1) > 98
    bits = np.unpackbits(rings.view(np.uint8), bitorder="little").reshape(inside.shape)
    assert (bits != inside).mean() < 0.01


def test_silhouettes_are_compared_at_every_turn():
    rng, areas = np.random.default_rng(4), np.arange(1, contours.RINGS + 1)
    marks = rng.random((3, contours.RINGS, contours.RAYS)) < 0.5
    shapes = np.array([np.roll(marks[2], 9, axis=1), marks[0], ~marks[1]])
    shapes ^= rng.random(shapes.shape) < 0.05

    def packed(bits):
        return np.packbits(bits, axis=2, bitorder="little").view(np.uint64)[..., 0].copy(), bits.sum(axis=2)

    best = silhouettes._compare(*packed(marks), np.full(3, 1500, np.float32), *packed(shapes))
    first, second = (np.roll(marks[2], 9, axis=1) != shapes[0]), marks[0] != shapes[1]
    assert best.tolist() == [[2, 9, first.sum(1) @ areas], [0, 0, second.sum(1) @ areas], [-1, -1, -1]]


def test_the_interior_leaves_out_the_backdrop_and_the_core_the_frame():
    template = np.zeros((40, 40, 4), np.uint8)
    thing = cv2.circle(np.zeros((40, 40), np.uint8), (20, 20), 18, 1, -1) > 0
    template[thing] = rgba(logo(1, (40, 40)))[thing]
    depths = interior.depth(template)
    seen = np.where(thing[..., None], template, rgba(logo(2, (40, 40))))
    seen[14:26, 14:26] = rgba(logo(3, (12, 12)))
    found = interior.compare(template, seen, depths, False)
    grey, core = [each[..., :3] @ (0.3, 0.59, 0.11) for each in (template, seen)], depths > 0.42
    shifted = [np.roll(grey[1], (dy, dx), (0, 1)) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
    assert (depths[~thing] < 0.12).all()
    assert found.core_tones == pytest.approx(
        max(np.corrcoef(grey[0][core], each[core])[0, 1] for each in shifted), abs=0.03
    )
    assert found.worst_part < found.core_edges < found.inner_edges
    same = interior.compare(template, template | np.uint8([0, 0, 0, 1]), depths, False)
    assert min(same.inner_edges, same.core_tones, same.worst_part) > 0.9 and same.hue_gap == 0
