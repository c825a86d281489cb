"""Where a descriptor lies in its region, packed into the 32 bits that the index keeps beside its code.

From the top: x 9 bits, y 9, size 5, angle 5, inverted 1, view 3. Stored indexes depend on this layout
and on `VIEWS`.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from worker.features.base import Floats

_STEPS = 512
_SIZE_STEPS_PER_OCTAVE = 3.5
_TURN = 2 * np.pi


def _slant(tilt: float, degrees: float) -> NDArray[np.float64]:
    """Foreshorten along one direction. Area and mean rotation are kept, so views stay comparable."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    axes = np.array([[cos, -sin], [sin, cos]])
    return np.asarray(axes @ np.diag([tilt**-0.5, tilt**0.5]) @ axes.T)


# Linear maps from a region to its simulated views. View 0 is the region as it was taught.
VIEWS: Floats = np.array([np.eye(2), *(_slant(1.8, degrees) for degrees in (30, 90, 150))], np.float32)


@dataclass(frozen=True)
class Pose:
    """`x` and `y` run from 0 to 1 over the region's box, and `size` is a share of its longer side.

    `size` and `angle` (radians) are as seen in `view`. `inverted` marks the photographic negative.
    """

    x: Floats
    y: Floats
    size: Floats
    angle: Floats
    inverted: NDArray[np.bool_]
    view: NDArray[np.uint8]


def pack(pose: Pose) -> NDArray[np.uint32]:
    x, y = (np.clip(value * _STEPS, 0, _STEPS - 1).astype(np.uint32) for value in (pose.x, pose.y))
    size = np.clip(np.rint(-np.log2(pose.size) * _SIZE_STEPS_PER_OCTAVE), 0, 31).astype(np.uint32)
    angle = (np.rint(pose.angle * (32 / _TURN)) % 32).astype(np.uint32)
    inverted = pose.inverted.astype(np.uint32)
    return np.asarray(x << 23 | y << 14 | size << 9 | angle << 4 | inverted << 3 | pose.view, np.uint32)


def position(packed: NDArray[np.uint32]) -> tuple[Floats, Floats]:
    """The x and y of `unpack` alone."""
    x, y = packed >> 23, (packed >> 14) & (_STEPS - 1)
    return (x.astype(np.float32) + 0.5) / _STEPS, (y.astype(np.float32) + 0.5) / _STEPS


def unpack(packed: NDArray[np.uint32]) -> Pose:
    return Pose(
        *position(packed),
        size=np.exp2(((packed >> 9) & 31).astype(np.float32) / -_SIZE_STEPS_PER_OCTAVE),
        angle=((packed >> 4) & 31).astype(np.float32) * np.float32(_TURN / 32),
        inverted=(packed & 8) > 0,
        view=(packed & 7).astype(np.uint8),
    )
