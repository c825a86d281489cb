"""The regions of a reference: equal stretches, short enough for a pose to tell the time within them."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from worker.features.base import Floats
from worker.media import Signal
from worker.verification import pose

LONGEST = 10.0  # seconds, which a pose's x divides into 512. Stored indexes depend on it.
_SIZE = 1 / 64  # small, so that pruning keeps or drops a stretch by quarters of `LONGEST`


def divide(signal: Signal) -> Iterator[tuple[float, float]]:
    """The start and the length of each stretch, in seconds."""
    count = math.ceil(signal.width / LONGEST)
    return ((number * signal.width / count, signal.width / count) for number in range(count))


def pack(seconds: Floats) -> NDArray[np.uint32]:
    """The poses of frames that come so long after the start of their stretch."""
    zero = np.zeros_like(seconds)
    return pose.pack(pose.Pose(seconds / LONGEST, zero, zero + _SIZE, zero, zero > 0, zero.astype(np.uint8)))


def seconds(packed: NDArray[np.uint32]) -> Floats:
    """The inverse of `pack`."""
    return pose.position(packed)[0] * np.float32(LONGEST)
