"""Builds an ONNX graph from expressions that are written as for torch's tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from fewlabel.encoders.pretrained.graph import Graph


class Builder(Graph):
    def __init__(self) -> None:
        super().__init__(int8=False)

    def given(self, name: str, dtype: Any, shape: Sequence[int | None]) -> "Value":
        self.proto.input.append(_described(name, np.dtype(dtype), shape))
        return Value(self, name, np.dtype(dtype))

    def inlined(self, model: onnx.ModelProto, argument: "Value") -> list["Value"]:
        """The outputs of another graph, which are floats."""
        part = compose.add_prefix_graph(model.graph, f"part_{len(self.proto.node)}/")
        self.proto.node.append(helper.make_node("Identity", [argument.name], [part.input[0].name]))
        self.proto.node.extend(part.node)
        self.proto.initializer.extend(part.initializer)
        return [Value(self, output.name, np.dtype(np.float32)) for output in part.output]

    def finished(self, outputs: dict[str, tuple["Value", list[int]]]) -> onnx.ModelProto:
        for name, (value, shape) in outputs.items():
            self.proto.node.append(helper.make_node("Identity", [value.name], [name]))
            self.proto.output.append(_described(name, value.dtype, shape))
        return self.model()


def _described(name: str, dtype: np.dtype, shape: Sequence[int | None]) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def _unary(kind: str) -> Callable[["Value"], "Value"]:
    return lambda value: value.op(kind)


def _binary(kind: str, dtype: Any = None, swapped: bool = False) -> Callable[..., "Value"]:
    def apply(value: "Value", other: Any) -> "Value":
        other = other if isinstance(other, Value) else value.new_tensor(other)
        first, second = (other, value) if swapped else (value, other)
        return first.op(kind, second, dtype=dtype)

    return apply


def _reduction(kind: str) -> Callable[..., "Value"]:
    return lambda value, dim, keepdim=False: value.op(kind, [dim], keepdims=int(keepdim))


class Value:
    def __init__(self, graph: Builder, name: str, dtype: np.dtype) -> None:
        self.graph, self.name, self.dtype = graph, name, dtype

    def op(self, kind: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> "Value":
        given = (each.name if isinstance(each, Value) else each for each in (self, *inputs))
        name = self.graph.op(kind, *given, **attributes)
        return Value(self.graph, name, np.dtype(dtype or self.dtype))

    def new_tensor(self, values: Any, dtype: Any = None) -> "Value":
        array = np.asarray(values, dtype or self.dtype)
        return Value(self.graph, self.graph.constant(array), array.dtype)

    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swapped=True)
    __matmul__, __mod__ = _binary("MatMul"), _binary("Mod")
    __gt__, __lt__, eq = _binary("Greater", bool), _binary("Less", bool), _binary("Equal", bool)
    minimum, maximum = _binary("Min"), _binary("Max")
    exp, log, sqrt, abs, floor = map(_unary, ("Exp", "Log", "Sqrt", "Abs", "Floor"))
    sum, mean, amin, amax = map(_reduction, ("ReduceSum", "ReduceMean", "ReduceMin", "ReduceMax"))

    def __getitem__(self, rows: "Value") -> "Value":
        return self.op("Gather", rows)

    def index_select(self, dim: int, indices: "Value") -> "Value":
        return self.op("Gather", indices, axis=dim)

    def gather(self, dim: int, indices: "Value") -> "Value":
        return self.op("GatherElements", indices, axis=dim)

    def narrow(self, dim: int, start: int, length: int) -> "Value":
        return self.op("Slice", [start], [start + length], [dim])

    def unsqueeze(self, dim: int) -> "Value":
        return self.op("Unsqueeze", [dim])

    def permute(self, *order: int) -> "Value":
        return self.op("Transpose", perm=order)

    def softmax(self, dim: int) -> "Value":
        return self.op("Softmax", axis=dim)

    def where(self, condition: "Value", other: Any) -> "Value":
        other = other if isinstance(other, Value) else self.new_tensor(other)
        return condition.op("Where", self, other, dtype=self.dtype)

    def clamp(self, min: Any = None, max: Any = None) -> "Value":
        raised = self if min is None else self.maximum(min)
        return raised if max is None else raised.minimum(max)

    def topk(self, count: int, largest: bool) -> tuple["Value", "Value"]:
        values = self.op("TopK", [count], largest=int(largest))
        self.graph.proto.node[-1].output.append(indices := f"{values.name}_indices")
        return values, Value(self.graph, indices, np.dtype(np.int64))

    def to(self, dtype: Any) -> "Value":
        dtype = np.dtype(dtype)
        return self.op("Cast", dtype=dtype, to=helper.np_dtype_to_tensor_dtype(dtype))

    def double(self) -> "Value":
        return self.to(np.float64)

    def long(self) -> "Value":
        return self.to(np.int64)

    def float(self) -> "Value":
        return self.to(np.float32)


def joined(parts: Sequence[Any]) -> Any:
    """Side by side, whether they are Values or tensors."""
    if isinstance(parts[0], Value):
        return parts[0].op("Concat", *parts[1:], axis=1)
    import torch

    return torch.cat(list(parts), dim=1)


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
