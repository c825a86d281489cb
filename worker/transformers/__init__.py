"""Vision transformers without PyTorch: what the `deep` features and the network share."""

import os

import numpy as np
from numpy.typing import NDArray

# ONNX Runtime reports its start to its makers as it is imported, before any call could turn that off.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Floats = NDArray[np.float32]
