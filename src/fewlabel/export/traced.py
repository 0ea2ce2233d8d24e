"""Torch modules as ONNX graphs.

A network is traced on one row and run on each in turn, since its code may fix the size of a batch.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from onnx import ModelProto
from torch import Tensor, nn

from fewlabel.core.errors import FewLabelError
from fewlabel.core.extras import require
from fewlabel.encoders.pretrained.graph import OPSET
from fewlabel.encoders.pretrained.quiet import first_line, quietly
from fewlabel.encoders.pretrained.text_engines import TorchText
from fewlabel.export.values import Value
from fewlabel.nn.networks.inference import features_and_scores
from fewlabel.nn.networks.lstm import WordLSTM


class _Wrapper(nn.Module):
    """A function of some modules as one module, on copies of them on the CPU."""

    def __init__(self, modules: list[nn.Module], call: Callable[..., Any]) -> None:
        super().__init__()
        self.parts, self.call = nn.ModuleList(copy.deepcopy(modules)).cpu(), call
        for part in self.parts:
            if isinstance(part, WordLSTM):
                part.lstm = _OnnxLSTM(part.lstm)

    def forward(self, row: Tensor) -> Any:
        return self.call(self.parts, row)


class _OnnxLSTM(nn.Module):
    """A one-layer, batch-first LSTM as ONNX's operator. Traced, it would take only one length."""

    def __init__(self, lstm: nn.LSTM) -> None:
        super().__init__()
        self.hidden = lstm.hidden_size

        def reordered(weight: Tensor) -> Tensor:
            input_gate, forget_gate, cell, output_gate = weight.detach().chunk(4)
            return torch.cat([input_gate, output_gate, forget_gate, cell])[None]

        weights, recurrence, *biases = map(reordered, lstm.all_weights[0])
        self.register_buffer("weights", weights)
        self.register_buffer("recurrence", recurrence)
        self.register_buffer("bias", torch.cat(biases, dim=1))

    def forward(self, values: Tensor) -> tuple[Tensor, None]:
        rows, length, _ = values.shape
        states = torch.onnx.ops.symbolic(
            "LSTM",
            (values.transpose(0, 1), self.weights, self.recurrence, self.bias),
            {"hidden_size": self.hidden},
            dtype=values.dtype,
            shape=(length, 1, rows, self.hidden),
            version=OPSET,
        )
        return states[:, 0].transpose(0, 1), None


def of_networks(networks: list[nn.Module], rows: Value, example: np.ndarray) -> list[Value]:
    """The features and the class scores of trained networks. `example` is a row to trace."""
    return rows.graph.row_by_row(_traced(_Wrapper(networks, features_and_scores), example), rows)


def of_tower(tower: nn.Module, rows: Value, example: np.ndarray) -> Value:
    """The embedding that a pretrained vision model gives each picture."""
    module = _Wrapper([tower], lambda parts, pixels: parts[0](pixels))
    return rows.graph.row_by_row(_traced(module, example), rows)[0]


def of_sentence_model(engine: TorchText, chunks: Value, example: np.ndarray) -> Value:
    """A vector for each chunk of a text."""
    module = _Wrapper([engine.model], lambda parts, tokens: engine.embed(parts[0], tokens))
    return chunks.graph.inlined(_traced(module, example), chunks)[0]


def _traced(module: nn.Module, example: np.ndarray) -> ModelProto:
    """An `example` of whole numbers is a text, whose axes have any size unless they are 1 long."""
    require("export", "Exporting a torch network", "onnxscript")
    free = {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(example.shape) if size > 1}
    shapes = (free,) if example.dtype.kind == "i" else None
    try:
        with quietly(), torch.no_grad():
            program = torch.onnx.export(
                module.eval(),
                (torch.from_numpy(example),),
                dynamo=True,
                dynamic_shapes=shapes,
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise FewLabelError(
            f"torch cannot export this network ({first_line(error.__cause__ or error)}). Fit a "
            "copy of it with --method distillation --set teacher=RUN, and export that."
        ) from error
    return program.model_proto
