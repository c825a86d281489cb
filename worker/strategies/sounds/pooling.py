"""Temporal window pooling (thesis 5.4.2): each stretch of the references counts by its best few seconds."""

import numpy as np

from worker.encodings.base import Backward, per_unit
from worker.encodings.snn import Activations
from worker.features.base import Floats
from worker.observation import Observation
from worker.strategies.sounds import stretches

WINDOW = 4.0  # seconds
_SLOTS_PER_SECOND = 4
_SLOTS = round(stretches.LONGEST * _SLOTS_PER_SECOND)


def windowed(observation: Observation, at: Activations, window: float = WINDOW) -> tuple[Floats, Backward]:
    """Equations 5.3 and 5.4, over the query's number of frames. The matches come weighted."""
    matches, rows = observation.matches[at.channel], len(at.keys)
    values = matches.weight.ravel()[at.match] / np.float32(max(at.features, 1))
    slot = (stretches.seconds(matches.pose.ravel()[at.match]) * _SLOTS_PER_SECOND).astype(np.intp)
    # One empty slot leads each row, so that differences of the running sum are the windows.
    slots = np.bincount(at.row * (_SLOTS + 1) + slot + 1, values, rows * (_SLOTS + 1))
    running, width = slots.reshape(rows, _SLOTS + 1).cumsum(axis=1), round(window * _SLOTS_PER_SECOND)
    sums = running[:, width:] - running[:, :-width]
    pooled = sums.max(axis=1, keepdims=True).astype(np.float32)

    def backward(credit: Floats) -> Floats:
        offset = slot - sums.argmax(axis=1)[at.row]
        shares: Floats = per_unit(credit, pooled)[at.row, 0] * values * ((offset >= 0) & (offset < width))
        return shares

    return pooled, at.by_feature(backward)
