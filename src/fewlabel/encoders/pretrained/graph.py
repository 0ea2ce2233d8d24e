"""Writes transformer layers as an ONNX graph, in float32 or with int8 matrix products."""

from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

Affine = tuple[np.ndarray, np.ndarray]  # a weight and a bias

OPSET = 18
_OPSETS = {"": OPSET, "com.microsoft": 1, "ai.onnx.ml": 2}
_GELUS = ("Gelu", "FastGelu", "QuickGelu")
_DOMAINS = {"LabelEncoder": "ai.onnx.ml"} | dict.fromkeys(
    (*_GELUS, "MatMulIntegerToFloat", "MultiHeadAttention", "MurmurHash3"), "com.microsoft"
)
# The byte that stands for zero. GELU's output is hardly ever far below it.
_CENTERED_ZERO, _GELU_ZERO = 128, 24


class Graph:
    """An ONNX graph under construction.

    Values are passed by name. Hidden states are matrices with one token a row.
    """

    input = "input"

    def __init__(self, int8: bool) -> None:
        self._int8 = int8
        self.proto = helper.make_graph([], "encoder", [], [])
        self._quantized: dict[str, tuple[str, str]] = {}

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = f"{kind}_{len(self.proto.node)}"
        domain = _DOMAINS.get(kind)
        self.proto.node.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def linear(self, x: str, layer: Affine, zero: int = _CENTERED_ZERO, exact: bool = False) -> str:
        weight, bias = layer
        if exact or not self._int8:
            return self.op("Add", self.op("MatMul", x, weight.T), bias)
        weight_scales = np.maximum(np.abs(weight).max(axis=1) / 127, np.float32(1e-30))
        integers = np.rint(weight / weight_scales[:, None]).astype(np.int8)
        tokens, scales = self._quantize(x, zero)
        product = self.op(
            "MatMulIntegerToFloat", tokens, integers.T, scales, weight_scales, np.uint8(zero)
        )
        return self.op("Add", product, bias)

    def norm(self, x: str, layer: Affine, epsilon: float) -> str:
        return self.op("LayerNormalization", x, *layer, epsilon=float(epsilon))

    def attention(
        self,
        x: str,
        shape: str,
        layers: list[Affine],
        heads: int,
        bias: str = "",
        causal: bool = False,
        exact: bool = False,
    ) -> str:
        """Attend within each row of the batch. `layers` are query, key, value and output."""
        *projections, output = layers
        split = [self.op("Reshape", self.linear(x, p, exact=exact), shape) for p in projections]
        settings = {"num_heads": heads, "unidirectional": int(causal)}
        mixed = self.op("MultiHeadAttention", *split, "", "", bias, **settings)
        return self.linear(self.op("Flatten", mixed, axis=2), output, exact=exact)

    def feed_forward(
        self, x: str, up: Affine, down: Affine, exact: bool = False, gelu: str = "Gelu"
    ) -> str:
        wide = self.op(gelu, self.linear(x, up, exact=exact))
        return self.linear(wide, down, _GELU_ZERO, exact)

    def for_each_row(self, token: np.ndarray) -> str:
        """One fixed token for each row of the input, of shape (rows, 1, width)."""
        rows = self.op("Concat", self.op("Shape", self.input, end=1), [1, 1], axis=0)
        return self.op("Expand", token, rows)

    def serialize(self, output: str, input_rank: int) -> bytes:
        describe = helper.make_tensor_value_info
        self.proto.input.append(describe(self.input, TensorProto.FLOAT, [None] * input_rank))
        self.proto.output.append(describe(output, TensorProto.FLOAT, [None] * 3))
        return self.model().SerializeToString()

    def model(self) -> ModelProto:
        opsets = [helper.make_opsetid(*pair) for pair in _OPSETS.items()]
        return helper.make_model(self.proto, opset_imports=opsets, ir_version=9)

    def _quantize(self, x: str, zero: int) -> tuple[str, str]:
        # Each token gets its own scale. The runtime's dynamic quantization has one for the
        # whole batch, which is coarser and makes a row's vector depend on its neighbors.
        if x not in self._quantized:
            highest = self.op("ReduceMax", x, [1], keepdims=0)
            lowest = self.op("ReduceMin", x, [1], keepdims=0)
            upward = self.op("Div", highest, np.float32(255 - zero))
            downward = self.op("Div", lowest, np.float32(-zero))
            scales = self.op("Max", upward, downward, np.float32(1e-30))
            zeros = self.op("Expand", np.uint8(zero), self.op("Shape", scales))
            tokens = self.op("QuantizeLinear", x, scales, zeros, axis=0)
            self._quantized[x] = tokens, self.op("Unsqueeze", scales, [1])
        return self._quantized[x]

    def constant(self, value: Any) -> str:
        name = f"constant_{len(self.proto.initializer)}"
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name
