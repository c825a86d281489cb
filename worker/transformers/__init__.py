"""Vision transformers without PyTorch: what the `deep` features and the network share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
