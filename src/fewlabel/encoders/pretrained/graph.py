"""Writes transformer layers as an ONNX graph, in float32 or with int8 matrix products."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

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

    A `packed` graph takes the tokens of many rows end to end, as if they were one row, and a second
    input of shape (groups, 2): how many rows of which length follow each other.
    """

    input, groups = "input", "groups"

    def __init__(self, int8: bool, packed: bool = False, prefix: str = "") -> None:
        self._int8, self._packed, self._prefix = int8, packed, prefix
        # Built inside its model, since wrapping a finished graph would copy all weights.
        empty = helper.make_graph([], "encoder", [], [])
        opsets = [helper.make_opsetid(*pair) for pair in _OPSETS.items()]
        self.model = helper.make_model(empty, opset_imports=opsets, ir_version=9)
        self.proto = self.model.graph
        self._quantized: dict[str, tuple[str, str]] = {}

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = f"{self._prefix}{kind}_{len(self.proto.node)}"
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
        """Attend within each row of the batch.

        `layers` are query, key, value and output. `bias` is for the longest row, and is cut to fit.
        """

        def attend(graph: Graph, query: str, key: str, value: str) -> str:
            cut = bias
            if bias:
                ends = graph.op("Tile", graph.op("Shape", query, start=1, end=2), [2])
                cut = graph.op("Slice", bias, [0, 0], ends, [2, 3])
            settings = {"num_heads": heads, "unidirectional": int(causal)}
            return graph.op("MultiHeadAttention", query, key, value, "", "", cut, **settings)

        *projections, output = layers
        projected = [self.linear(x, each, exact=exact) for each in projections]
        return self.linear(self.within_rows(attend, projected, shape), output, exact=exact)

    def within_rows(self, step: Callable[..., str], states: list[str], shape: str) -> str:
        """Apply a step that mixes a row's tokens. It gets a graph, and the states in `shape`.

        A packed graph applies it to each group in turn. With padding and a mask instead, sums
        would run in an order that depends on the longest row.
        """
        if not self._packed:
            rows = (self.op("Reshape", each, shape) for each in states)
            return self.op("Flatten", step(self, *rows), axis=2)
        body = Graph(self._int8, prefix=f"loop_{len(self.proto.node)}/")
        turn, going, start, done = (body._prefix + n for n in ("turn", "going", "start", "done"))
        group = body.op("Gather", self.groups, turn)
        end = body.op("Add", start, body.op("ReduceProd", group))
        own_shape = body.op("Concat", group, [-1], axis=0)
        rows = (body.op("Reshape", body.op("Slice", s, start, end), own_shape) for s in states)
        result = body.op("Flatten", step(body, *rows), axis=2)
        outputs = body.op("Identity", going), end, body.op("SequenceInsert", done, result)
        body.proto.input.append(helper.make_tensor_value_info(turn, TensorProto.INT64, []))
        for described, names in (
            (body.proto.input, (going, start, done)),
            (body.proto.output, outputs),
        ):
            described.append(helper.make_tensor_value_info(names[0], TensorProto.BOOL, []))
            described.append(helper.make_tensor_value_info(names[1], TensorProto.INT64, [1]))
            described.append(
                helper.make_tensor_sequence_value_info(names[2], TensorProto.FLOAT, None)
            )
        turns = self.op("Shape", self.groups, end=1)
        last = self.op("Loop", turns, np.True_, [0], self.op("SequenceEmpty"), body=body.proto)
        self.proto.node[-1].output.append(results := f"{last}_results")
        return self.op("ConcatFromSequence", results, axis=0)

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
        if self._packed:
            self.proto.input.append(describe(self.groups, TensorProto.INT64, [None, 2]))
        self.proto.output.append(describe(output, TensorProto.FLOAT, [None] * 3))
        return self.model.SerializeToString()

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
        name = f"{self._prefix}constant_{len(self.proto.initializer)}"
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name
