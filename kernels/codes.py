"""The sizes of a code, which the codebook, the files and the kernels share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

BITS = 128
CODE_BYTES = BITS // 8
LANES = 16  # codes that the scan takes in one step
CENTRE_AXES = 64  # centres lie along the leading principal axes, which halves the cost of probing
