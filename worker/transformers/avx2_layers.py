"""A transformer's layers in bytes, on `kernels.linear`: with AVX2 alone, faster than ONNX Runtime."""

from collections.abc import Iterable

import numpy as np

from kernels.linear import Linear, gelu
from worker.transformers import Floats
from worker.transformers.layers import Architecture, Layer


class Avx2Layers:
    """The stream (n, width) in, and out after a last norm."""

    def __init__(self, shape: Architecture, layers: Iterable[Layer]) -> None:
        self._shape = shape
        self._layers = [
            [Linear.of(*each) for each in (map(np.hstack, zip(*attention_in, strict=True)), *others)]
            for attention_in, *others in layers
        ]

    def _normalised(self, stream: Floats) -> Floats:
        power = np.vecdot(stream, stream) / self._shape.width + self._shape.epsilon
        result: Floats = stream * (1 / np.sqrt(power))[:, None]
        return result

    def _attended(self, parts: Floats) -> Floats:
        """One head at a time, so that its weights stay in the cache."""
        heads = parts.reshape(len(parts), 3, self._shape.heads, -1)
        out = np.empty_like(heads[:, 0])
        for head, (query, key, value) in enumerate(heads.transpose(2, 1, 0, 3)):
            weights = key @ (query * query.shape[1] ** -0.5).T
            weights -= weights.max(axis=0)
            np.exp(np.maximum(weights, -60, out=weights), out=weights)  # subnormal numbers are slow
            out[:, head] = weights.T @ value / weights.sum(axis=0)[:, None]
        return out.reshape(len(parts), -1)

    def __call__(self, stream: Floats) -> Floats:
        for attention_in, attention_out, perceptron_in, perceptron_out in self._layers:
            stream = stream + attention_out(self._attended(attention_in(self._normalised(stream))))
            hidden = perceptron_in(self._normalised(stream))
            gelu(hidden.reshape(-1))
            stream += perceptron_out(hidden)
        return self._normalised(stream)
