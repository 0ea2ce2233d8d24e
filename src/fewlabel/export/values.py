"""Builds an ONNX graph from expressions that are written as for NumPy's arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from fewlabel.core.arrays import Namespace
from fewlabel.encoders.pretrained.graph import Graph


class Builder(Graph):
    """An ONNX graph under construction, whose inputs and results are `Value`s."""

    def __init__(self) -> None:
        super().__init__(int8=False)

    def add_input(self, name: str, dtype: Any, shape: Sequence[int | None]) -> "Value":
        """Declare an input. None in its shape is an axis of any length."""
        self.proto.input.append(_described(name, np.dtype(dtype), shape))
        return Value(self, name, np.dtype(dtype))

    def add_optional_input(self, name: str, default: np.ndarray) -> "Value":
        """Declare an input that a caller may leave out."""
        self.proto.initializer.append(numpy_helper.from_array(default, name))
        return self.add_input(name, default.dtype, default.shape)

    def inlined(self, model: onnx.ModelProto, argument: "Value") -> list["Value"]:
        """Apply another graph to `argument`, and return its outputs, which must be float32."""
        part = self._adopted(model)
        self.proto.node.append(helper.make_node("Identity", [argument.name], [part.input[0].name]))
        self.proto.node.extend(part.node)
        return [Value(self, output.name, np.dtype(np.float32)) for output in part.output]

    def row_by_row(self, model: onnx.ModelProto, rows: "Value") -> list["Value"]:
        """As `inlined`, for a graph that takes a batch of just one row and gives matrices."""
        part, single = self._adopted(model), np.dtype(np.float32)
        inputs = [_described(part.input[0].name, rows.dtype, None)]
        outputs = [_described(output.name, single, None) for output in part.output]
        body = helper.make_graph(part.node, "row", inputs, outputs)
        batches, names = rows[:, None], [f"{output.name}/stacked" for output in outputs]
        scan = helper.make_node("Scan", [batches.name], names, body=body, num_scan_inputs=1)
        self.proto.node.append(scan)
        return [Value(self, name, single)[:, 0] for name in names]

    def _adopted(self, model: onnx.ModelProto) -> onnx.GraphProto:
        """Another graph under names of its own, whose constants are now this graph's."""
        part = compose.add_prefix_graph(model.graph, f"part_{len(self.proto.node)}/")
        self.proto.initializer.extend(part.initializer)
        return part

    def finished(self, outputs: dict[str, tuple["Value", list[int | None]]]) -> onnx.ModelProto:
        """The ONNX model with these outputs, each given by name as a value and its shape."""
        for name, (value, shape) in outputs.items():
            self.proto.node.append(helper.make_node("Identity", [value.name], [name]))
            self.proto.output.append(_described(name, value.dtype, shape))
        return self.model


def _described(name: str, dtype: np.dtype, shape: Sequence[int | None] | None) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def _unary(kind: str) -> Callable[["Value"], "Value"]:
    return lambda value: value.op(kind)


def _binary(kind: str, dtype: Any = None, swapped: bool = False) -> Callable[..., "Value"]:
    def apply(value: "Value", other: Any) -> "Value":
        other = value.constant(other)
        first, second = (other, value) if swapped else (value, other)
        return first.op(kind, second, dtype=dtype)

    return apply


def _reduction(kind: str) -> Callable[..., "Value"]:
    return lambda value, axis, keepdims=False: value.op(kind, [axis], keepdims=int(keepdims))


class Value:
    """A named array in a graph. Each operation on it adds a node, and returns the node's result."""

    def __init__(self, graph: Builder, name: str, dtype: np.dtype) -> None:
        self.graph, self.name, self.dtype = graph, name, dtype

    @property
    def namespace(self) -> Namespace:
        """What lets a model's own code compute on values."""
        return _GRAPH

    def op(self, kind: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> "Value":
        """Apply an ONNX operator to this value and `inputs`. `dtype` is that of its result."""
        given = (each.name if isinstance(each, Value) else each for each in (self, *inputs))
        name = self.graph.op(kind, *given, **attributes)
        return Value(self.graph, name, np.dtype(dtype or self.dtype))

    def constant(self, values: Any, dtype: Any = None) -> "Value":
        """`values` as a value of the same graph, and by default of the same type."""
        if isinstance(values, Value):
            return values
        array = np.asarray(values, dtype or self.dtype)
        return Value(self.graph, self.graph.constant(array), array.dtype)

    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    __truediv__, __pow__, __mod__ = _binary("Div"), _binary("Pow"), _binary("Mod")
    __matmul__, minimum, maximum = _binary("MatMul"), _binary("Min"), _binary("Max")
    __gt__, __lt__, eq = _binary("Greater", bool), _binary("Less", bool), _binary("Equal", bool)
    __abs__, floor, T = _unary("Abs"), _unary("Floor"), property(_unary("Transpose"))
    sum, mean, min, max = map(_reduction, ("ReduceSum", "ReduceMean", "ReduceMin", "ReduceMax"))

    def __getitem__(self, key: Any) -> "Value":
        """Index as NumPy does, on one axis. All axes before it are taken whole."""
        *before, index = key if isinstance(key, tuple) else (key,)
        axis = len(before)
        if index is None:
            return self.op("Unsqueeze", [axis])
        if isinstance(index, slice):
            return self.op("Slice", [index.start or 0], [index.stop], [axis])
        return self.op("Gather", self.constant(index, np.int64), axis=axis)

    def argmin(self, axis: int) -> "Value":
        """The position of the first lowest value."""
        return self.op("ArgMin", axis=axis, keepdims=0, dtype=np.int64)

    def transpose(self, *axes: int) -> "Value":
        """The same values with the axes in this order."""
        return self.op("Transpose", perm=axes)

    def clip(self, low: Any, high: Any) -> "Value":
        """Limit the values. None is no limit."""
        raised = self if low is None else self.maximum(low)
        return raised if high is None else raised.minimum(high)

    def astype(self, dtype: Any) -> "Value":
        """Cast to a NumPy type."""
        dtype = np.dtype(dtype)
        return self.op("Cast", dtype=dtype, to=helper.np_dtype_to_tensor_dtype(dtype))


def where(condition: Value, chosen: Value, other: Any) -> Value:
    """`chosen` where the condition holds, and `other` elsewhere."""
    return condition.op("Where", chosen, chosen.constant(other), dtype=chosen.dtype)


def hstack(parts: Sequence[Value]) -> Value:
    """Join matrices side by side, in the widest of their types."""
    dtype = np.result_type(*(part.dtype for part in parts))
    first, *others = (part.astype(dtype) for part in parts)
    return first.op("Concat", *others, axis=1)


def unit_rows(x: Value) -> Value:
    """Scale each row to length 1. A row of zeros stays as it is."""
    return x / (x * x).sum(1, True).clip(1e-24, None) ** 0.5


def nan_to_num(x: Value) -> Value:
    """Replace NaN by zero."""
    return where(x.eq(x), x, 0)


_GRAPH = Namespace(
    *(_unary("Exp"), where, Value.maximum, Value.max, _reduction("ReduceProd"), hstack, nan_to_num),
    softmax=lambda x: x.op("Softmax", axis=1),
    unit_rows=unit_rows,
    float32=lambda x: x.astype(np.float32),
    float64=lambda x: x.astype(np.float64),
    constant=lambda values, like: like.constant(values),
)


def with_unsigned_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same int8 products, in the form that overflows on no CPU."""
    constants = {constant.name: constant for constant in model.graph.initializer}
    for node in (node for node in model.graph.node if node.op_type == "MatMulIntegerToFloat"):
        name = node.input[1]
        weights = (numpy_helper.to_array(constants[name]).astype(np.int16) + 128).astype(np.uint8)
        constants[name].CopyFrom(numpy_helper.from_array(weights, name))
        zeros = numpy_helper.from_array(np.full(weights.shape[1], 128, np.uint8), f"{name}_zeros")
        model.graph.initializer.append(zeros)
        node.input.append(zeros.name)
    return model
