"""A transformer's layers as an ONNX Runtime session, in floats or in bytes. It needs no PyTorch."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from worker.transformers import Floats
from worker.transformers.layers import Architecture, Layer

_CONTRIB = "com.microsoft"
_LOWEST_GELU = np.float32(0.2)  # rounded up: keeps a token's step above zero


class _Graph:
    """Values are names, and any array among an operator's inputs becomes a constant."""

    def __init__(self, shape: Architecture, quantised: bool) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._shape, self._quantised = shape, quantised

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

    def layer(self, stream: str, layer: Layer) -> str:
        x = self.normalised(stream)
        parts = [self._product(x, *part) for part in layer.attention_in]
        x = self.node("MultiHeadAttention", *parts, domain=_CONTRIB, num_heads=self._shape.heads)
        stream = self.node("Add", stream, self._product(x, *layer.attention_out))

        x = self._product(self.normalised(stream), *layer.perceptron_in)
        x = self.node("FastGelu" if self._shape.tanh_gelu else "Gelu", x, domain=_CONTRIB)
        matrix, bias = layer.perceptron_out
        # A few tokens have huge values here, so each gets a step of its own.
        step = self.node("Add", self.node("ReduceMax", x, np.array([-1])), _LOWEST_GELU)
        x = self.node("Mul", self._product(self.node("Div", x, step), matrix), step)
        return self.node("Add", stream, self.node("Add", x, bias))


class OnnxLayers:
    """The stream (n, width) in, and out after a last norm."""

    def __init__(self, shape: Architecture, layers: Iterable[Layer], *, quantised: bool) -> None:
        graph, stream = _Graph(shape, quantised), "stream"
        for layer in layers:
            stream = graph.layer(stream, layer)
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "n", shape.width])]
            for name in ("stream", graph.normalised(stream))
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

    def __call__(self, stream: Floats) -> Floats:
        result: Floats = self._session.run(None, {"stream": stream[None]})[0][0]
        return result
