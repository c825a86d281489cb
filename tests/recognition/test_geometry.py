"""The geometry check against plain numpy, and on planted transforms among outliers."""

import numpy as np
import pytest

from worker.matching import Matches, distinctiveness
from worker.verification import affine, consistency
from worker.verification import pose as poses
from worker.verification.consistency import COS, LOG_SCALE, QX, QY, RX, RY, SIN, WEIGHT, A
from worker.verification.parameters import PARAMETERS as P
from worker.verification.pose import Pose

BOXES = np.array([[0, 0, 200, 100]] * 3, np.float32)
LABELS = np.arange(3, dtype=np.int32)


def turned(scale, angle, x, y):
    return (
        np.array([[np.cos(angle), -np.sin(angle), x / scale], [np.sin(angle), np.cos(angle), y / scale]])
        * scale
    )


def planted(transforms, inliers=40, outliers=600, view=0):
    """Matches in region 1 that follow each transform, and random ones in all regions."""
    rng, count = np.random.default_rng(5), inliers * len(transforms) + outliers
    x, y, angle = rng.random(count), rng.random(count), rng.uniform(0, 6.28, count)
    size, region = rng.uniform(0.02, 0.08, count), rng.integers(0, 3, count, np.int32)
    frames = rng.uniform([0, 0, 3, 0], [900, 700, 30, 6.28], (count, 4))
    for number, transform in enumerate(transforms):
        rows = slice(number * inliers, (number + 1) * inliers)
        (cos, _), (sin, _) = transform[:, :2] @ np.linalg.inv(poses.VIEWS[view])
        frames[rows, :2] = np.column_stack([x[rows], y[rows] / 2, np.ones(inliers)]) @ transform.T
        frames[rows, 2], frames[rows, 3] = size[rows] * np.hypot(cos, sin), angle[rows] + np.arctan2(sin, cos)
        region[rows] = 1
    packed = poses.pack(Pose(x, y, size, angle, np.zeros(count, bool), np.full(count, view, np.uint8)))
    weight = rng.uniform(0.1, 0.9, (count, 1)).astype(np.float32)
    return Matches(frames.astype(np.float32), 1 - weight, region[:, None], packed[:, None], weight)


def test_a_pose_survives_packing():
    rng = np.random.default_rng(0)
    x, y, size, angle = rng.uniform([0, 0, 0.003, -7], [1, 1, 1, 7], (500, 4)).T
    pose = Pose(x, y, size, angle, rng.random(500) < 0.5, rng.integers(0, 4, 500, np.uint8))
    back = poses.unpack(poses.pack(pose))
    assert max(abs(back.x - x).max(), abs(back.y - y).max()) < 0.001
    assert back.size == pytest.approx(size, rel=0.11)
    assert np.cos(back.angle - angle).min() > np.cos(0.1)
    assert (back.inverted == pose.inverted).all() and (back.view == pose.view).all()


def test_a_match_counts_by_its_lead_over_the_last_neighbour():
    weight = distinctiveness(np.float32([[0.08, 0.48, 0.98], [0.5, 0.5, 0.5], [0.08, 0.18, np.inf]]))
    assert weight == pytest.approx(np.array([[0.9, 0.5, 0], [0, 0, 0], [0.5, 0, 0]]), abs=1e-6)


def test_each_patch_scores_the_matches_that_its_seed_explains():
    clusters = consistency.verify(planted([turned(300, 0.4, 200, 100)]), BOXES)
    pairs = clusters.correspondences
    assert clusters.score.max() > 5
    for seed, group, score in zip(clusters.seed, clusters.group, clusters.score, strict=True):
        rows = np.arange(pairs.starts[group], pairs.starts[group + 1])
        table, own = pairs.table[:, rows], pairs.table[:, seed]
        step = table[[RX, RY]] - own[[RX, RY], None]
        expected = own[A : A + 4].reshape(2, 2) @ step
        error = table[[QX, QY]] - own[[QX, QY], None] - expected
        agree = (
            ((error**2).sum(0) < P.drift**2 * (expected**2).sum(0) + 4)
            & (np.hypot(*step) < P.reach)
            & (abs(table[LOG_SCALE] - own[LOG_SCALE]) < P.log_scale)
            & (own[[COS, SIN]] @ table[[COS, SIN]] > P.cos)
        )
        counted, total = set(), 0
        for row in rows[agree]:
            if (
                not (sites := {("query", pairs.query_site[row]), ("region", pairs.region_site[row])})
                & counted
            ):
                counted, total = counted | sites, total + pairs.table[WEIGHT, row]
        assert score == pytest.approx(total, rel=1e-4)


@pytest.mark.parametrize("view", range(len(poses.VIEWS)))
def test_planted_transforms_are_recovered(view):
    transforms = [turned(300, 0.4, 200, 100), turned(150, -2.5, 800, 600)]
    for transform in transforms:
        transform[:, :2] = transform[:, :2] @ poses.VIEWS[view]
    found, _ = affine.grow(consistency.verify(planted(transforms, view=view), BOXES), LABELS)
    best = np.argsort(-found.support)
    assert (found.region[best[:2]] == 1).all()
    assert found.support[best[1]] > 5 * found.support[best[2]]
    corners = np.array([[0, 0, 1], [1, 0, 1], [1, 0.5, 1], [0, 0.5, 1]])
    for transform in transforms:
        assert abs(found.outlines()[best[:2]] - corners @ transform.T).max(axis=(1, 2)).min() < 3


def test_faint_matches_are_left_out_and_the_thing_is_still_found():
    matches = planted([transform := turned(300, 0.4, 200, 100)])
    clusters = consistency.verify(matches, BOXES, least=0.4)
    assert sorted(clusters.correspondences.match) == np.flatnonzero(matches.weight > 0.4).tolist()
    found, _ = affine.grow(clusters, LABELS)
    assert found.transform[found.support.argmax()] == pytest.approx(transform, abs=3)


def test_no_matches_give_no_hypotheses():
    assert len(affine.grow(consistency.verify(planted([], outliers=0), BOXES), LABELS)[0]) == 0
