"""The fine pass's budget of keypoints."""

import cv2
import numpy as np

from worker.features import tiles


def test_crisp_print_gets_a_larger_budget_than_the_same_print_faded():
    rng, page = np.random.default_rng(0), np.full((400, 400), 250, np.uint8)
    for y in range(20, 400, 22):
        cv2.putText(page, "".join(rng.choice(list("abdeghkmnoprs "), 60)), (2, y), 0, 0.6, 20, 1, cv2.LINE_AA)
    crisp, faded = (
        len(tiles.extract(np.dstack([grey] * 3), 1.7, np.ones((4, 4), np.uint8)))
        for grey in (page, page // 4)
    )
    assert 300 < 1.3 * faded < crisp
