"""A vision transformer's weights -> an ONNX Runtime session, in floats or in bytes. It needs no PyTorch.

Rounded the usual way, with one step for a whole tensor, SigLIP's embeddings keep a cosine of only 0.7
with the true ones, since a few values are huge. Two changes that leave the function as it is make that
0.99: the residual stream is rotated, which spreads its outliers over all channels (QuaRot, Ashkboos
et al., 2024), and each token gets its own step in the perceptron's second layer.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from worker.transformers import Floats

Affine = tuple[Floats, Floats]  # a weight (out, in) or a norm's gain, and a bias

_CONTRIB = "com.microsoft"
_LOWEST_GELU = np.float32(0.2)  # rounded up: keeps a token's step above zero


@dataclass(frozen=True)
class Block:
    """One layer, with its norms before the attention and the perceptron."""

    attention_norm: Affine
    query: Affine
    key: Affine
    value: Affine
    attention_out: Affine
    perceptron_norm: Affine
    perceptron_in: Affine
    perceptron_out: Affine


@dataclass(frozen=True)
class Architecture:
    width: int
    heads: int
    epsilon: float
    tanh_gelu: bool


class _Graph:
    """Values are names, and any array among an operator's inputs becomes a constant."""

    def __init__(self, shape: Architecture, quantised: bool) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._shape, self._quantised = shape, quantised
        noise = np.random.default_rng(0).standard_normal((shape.width, shape.width), np.float32)
        self._rotation = np.linalg.qr(noise)[0]
        # What is written to the stream has its mean taken off, so a norm has only to divide.
        self.into_stream = self._rotation - self._rotation.mean(axis=0)

    def node(self, operator: str, *inputs: str | NDArray[Any] | np.generic, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(operator, names, [f"v{len(self.nodes)}"], **attributes))
        return f"v{len(self.nodes) - 1}"

    def _product(self, x: str, matrix: Floats, bias: Floats | None = None) -> str:
        if not self._quantised:
            product = self.node("MatMul", x, matrix)
            return product if bias is None else self.node("Add", product, bias)
        # AVX2 adds the products of two neighbouring rows in 16 bits, which must not saturate.
        largest = np.maximum(abs(matrix[0::2] + matrix[1::2]).max(axis=0), abs(matrix).max(axis=0))
        step = largest / 127 + np.float32(1e-20)
        levels = np.rint(matrix / step).astype(np.int8)
        rest = () if bias is None else ("", bias)
        return self.node("DynamicQuantizeMatMul", x, levels, step, *rest, domain=_CONTRIB)

    def normalised(self, stream: str) -> str:
        gain = np.ones(self._shape.width, np.float32)
        return self.node("SimplifiedLayerNormalization", stream, gain, axis=-1, epsilon=self._shape.epsilon)

    def out_of_stream(self, norm: Affine) -> Floats:
        return np.asarray(self._rotation.T * norm[0])

    def _read(self, normalised: str, norm: Affine, layer: Affine) -> str:
        weight, bias = layer
        return self._product(normalised, self.out_of_stream(norm) @ weight.T, bias + weight @ norm[1])

    def _written(self, layer: Affine) -> Affine:
        return layer[0].T @ self.into_stream, layer[1] @ self.into_stream

    def block(self, stream: str, block: Block) -> str:
        x = self.normalised(stream)
        parts = [self._read(x, block.attention_norm, part) for part in (block.query, block.key, block.value)]
        x = self.node("MultiHeadAttention", *parts, domain=_CONTRIB, num_heads=self._shape.heads)
        stream = self.node("Add", stream, self._product(x, *self._written(block.attention_out)))

        x = self._read(self.normalised(stream), block.perceptron_norm, block.perceptron_in)
        x = self.node("FastGelu" if self._shape.tanh_gelu else "Gelu", x, domain=_CONTRIB)
        matrix, bias = self._written(block.perceptron_out)
        step = self.node("Add", self.node("ReduceMax", x, np.array([-1])), _LOWEST_GELU)
        x = self.node("Mul", self._product(self.node("Div", x, step), matrix), step)
        return self.node("Add", stream, self.node("Add", x, bias))


class Transformer:
    """Tokens (n, width) in, tokens out. Any number of threads may call it, and each call uses one core."""

    def __init__(
        self, shape: Architecture, blocks: Iterable[Block], final_norm: Affine, *, quantised: bool
    ) -> None:
        graph = _Graph(shape, quantised)
        stream = graph.node("MatMul", "tokens", graph.into_stream)
        for block in blocks:
            stream = graph.block(stream, block)
        last = graph.node("MatMul", graph.normalised(stream), graph.out_of_stream(final_norm))
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "n", shape.width])]
            for name in ("tokens", graph.node("Add", last, final_norm[1]))
        ]
        model = helper.make_model(
            helper.make_graph(graph.nodes, "transformer", ends[0], ends[1], graph.constants),
            opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(_CONTRIB, 1)],
            ir_version=9,
        ).SerializeToString()
        del graph
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])

    def __call__(self, tokens: Floats) -> Floats:
        result: Floats = self._session.run(None, {"tokens": tokens[None]})[0][0]
        return result
