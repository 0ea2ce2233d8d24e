"""Torch modules as ONNX graphs, for one row at a time."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fewlabel.core.errors import FewLabelError
from fewlabel.core.extras import require
from fewlabel.encoders.pretrained.graph import OPSET
from fewlabel.encoders.pretrained.quiet import first_line, quietly
from fewlabel.export.values import Value
from fewlabel.networks.inference import features_and_scores


class _Calling(nn.Module):
    def __init__(self, modules: list[nn.Module], call: Callable[..., Any]) -> None:
        super().__init__()
        self.parts, self.call = nn.ModuleList(copy.deepcopy(modules)).cpu(), call

    def forward(self, row: Tensor) -> Any:
        return self.call(self.parts, row)


def of_networks(networks: list[nn.Module], row: Value, example: np.ndarray) -> list[Value]:
    return _inlined(_Calling(networks, features_and_scores), row, example)


def of_tower(tower: nn.Module, row: Value, example: np.ndarray) -> Value:
    return _inlined(_Calling([tower], lambda parts, pixels: parts[0](pixels)), row, example)[0]


def of_sentence_model(model: nn.Module, row: Value, example: np.ndarray) -> Value:
    def embed(parts: nn.ModuleList, tokens: Tensor) -> Tensor:
        given = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
        return parts[0](given)["sentence_embedding"]

    return _inlined(_Calling([model], embed), row, example)[0]


def _inlined(module: nn.Module, row: Value, example: np.ndarray) -> list[Value]:
    """An `example` of whole numbers is a text, and those have any length."""
    require("export", "Exporting a torch network", "onnxscript")
    shapes = ({1: torch.export.Dim.DYNAMIC},) if example.dtype.kind == "i" else None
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
    return row.graph.inlined(program.model_proto, row)
