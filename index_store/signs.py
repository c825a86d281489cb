"""Choosing a residual's 128 signs so that they decode closer to it than plain rounding does."""

import numpy as np

from index_store.codebook import BITS, Floats
from index_store.selection import kernel

_PASSES = 4  # nearly every code has settled by then


@kernel
def refine(signs: Floats, pull: Floats, gram: Floats) -> None:
    """Flip, in place, each of the (n, BITS) signs whose flip lowers `s @ gram @ s - 2 s @ target`.

    `pull` (n, BITS) comes in as `target - signs @ gram`, and is kept so.
    """
    for row in range(len(signs)):
        for _ in range(_PASSES):
            settled = True
            for bit in range(BITS):
                sign = signs[row, bit]
                if sign * pull[row, bit] + gram[bit, bit] < 0:
                    signs[row, bit], settled = -sign, False
                    for other in range(BITS):
                        pull[row, other] += np.float32(2) * sign * gram[bit, other]
            if settled:
                break
