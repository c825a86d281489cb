"""Each stage of a recognition on made-up input, with no store, which runs every kernel once.

Where kernels must first be compiled, a second process takes the stages from the other end.
"""

import gc
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numba.core import event

from index_store.ann.codebook import Codebook
from index_store.ann.search import search
from index_store.ann.segment import Segment
from worker import budget, features, matching
from worker.options import Options
from worker.verification import affine, candidates, consistency, overlap, pose, silhouettes, template
from worker.verification.grid import WHOLE
from worker.verification.hypotheses import CORNERS
from worker.verification.photometric import warp

SIDE = 128
BOXES = np.array([[0, 0, SIDE, SIDE]], np.float32)
_ARROW = np.array([[10, 50], [70, 50], [60, 10], [120, 64], [60, 118], [70, 78], [30, 78]], np.int32)
PIXELS = np.asarray(cv2.fillPoly(np.zeros((SIDE, SIDE, 3), np.uint8), [_ARROW], (250, 200, 90)), np.uint8)


def drawn() -> template.Template:
    return template.Template(template.draw(PIXELS, (0, 0, SIDE, SIDE)))


def matches_in_place(count: int = 60) -> matching.Matches:
    """Those of a picture with itself."""
    x, y, size, angle = np.random.default_rng(0).uniform(0.05, 0.95, (4, count)).astype(np.float32)
    packed = pose.pack(pose.Pose(x, y, size / 8, angle, np.zeros(count, bool), np.zeros(count, np.uint8)))
    frames = np.column_stack([x * SIDE, y * SIDE, size * SIDE / 8, angle])
    weight = np.full((count, 1), 0.8, np.float32)
    return matching.Matches(frames, 1 - weight, np.zeros((count, 1), np.int32), packed.reshape(-1, 1), weight)


def _describe_and_search(options: Options) -> None:
    vectors = features.scheme("sift", options).extract(PIXELS).descriptors["sift"]
    codebook, zeros = Codebook.load(features.codebook_path("sift")), np.zeros(len(vectors))
    search(codebook, [Segment.from_entries(codebook, codebook.encode(vectors, zeros, zeros))], vectors, 4)


def _overlap() -> None:
    overlap.overlaps(CORNERS[None], SIDE, SIDE)


def _verify() -> None:
    pyramid, own = warp.pyramid(PIXELS), drawn()
    if hypotheses := silhouettes.propose(pyramid, WHOLE, {0: own}, BOXES):
        candidates.verify(pyramid, hypotheses, 0, own)


def _fit() -> None:
    affine.grow(consistency.verify(matches_in_place(), BOXES), np.zeros(1, np.int32))


class _Helper(event.Listener):
    """Starts the second process when the first kernel proves not to be cached."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._due = stack, budget.cpu_count() > 1

    def on_start(self, _: Any) -> None:
        if self._due:
            self._due = False
            command, root = [sys.executable, "-m", __name__], Path(__file__).parents[1]
            self._stack.enter_context(subprocess.Popen(command, stdin=subprocess.DEVNULL, cwd=root))

    def on_end(self, _: Any) -> None:
        pass


def _run(stages: Iterable[Callable[[], None]]) -> None:
    gc.disable()  # the compiler makes millions of objects, and each collection would walk them all
    try:
        for stage in stages:
            stage()
    finally:
        gc.enable()


def warm_up(options: Options) -> None:
    with ExitStack() as stack, event.install_listener("numba:compile", _Helper(stack)):
        _run([lambda: _describe_and_search(options), _fit, _overlap, _verify])


if __name__ == "__main__":
    _run([_verify, _overlap, _fit])
