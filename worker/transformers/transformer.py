"""A vision transformer's weights -> a function of tokens, run in the way that suits the CPU."""

from collections.abc import Callable, Iterable

from kernels import linear
from worker.transformers import Floats
from worker.transformers.avx2_layers import Avx2Layers
from worker.transformers.layers import Affine, Architecture, Block, Rotation
from worker.transformers.onnx_layers import OnnxLayers


class Transformer:
    """Tokens (n, width) in, tokens out. Any number of threads may call it, and each call uses one core."""

    def __init__(
        self, shape: Architecture, blocks: Iterable[Block], final_norm: Affine, *, quantised: bool
    ) -> None:
        rotation = Rotation(shape.width)
        layers = map(rotation.layer, blocks)
        self._layers: Callable[[Floats], Floats]
        if quantised and shape.tanh_gelu and shape.width % linear.GROUP == 0 and linear.suits_this_cpu():
            self._layers = Avx2Layers(shape, layers)
        else:
            self._layers = OnnxLayers(shape, layers, quantised=quantised)
        self._first, self._last = rotation.into_stream, rotation.out_of_stream(final_norm)
        self._bias = final_norm[1]

    def __call__(self, tokens: Floats) -> Floats:
        return self._layers(tokens @ self._first) @ self._last + self._bias
