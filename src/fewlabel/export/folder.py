"""Writes the export folder, and tries it on the model's own rows."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper

from fewlabel import __version__
from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.outputs import folder_kind, is_vacant, output_folder
from fewlabel.data import Inputs
from fewlabel.data.dataset import FileBytes
from fewlabel.data.io.images import open_image
from fewlabel.data.values.cells import GAP_SPELLINGS, cell_text
from fewlabel.data.values.percentages import doubtful_up_to
from fewlabel.export import predict
from fewlabel.export.features import Features
from fewlabel.export.scoring import Scoring
from fewlabel.model.model import Model

GRAPH, SCRIPT, REQUIREMENTS = "model.onnx", "predict.py", "requirements.txt"
_FIRST_LINE = "# What this export from fewlabel needs. Add pyarrow to read Parquet files.\n"
_LIBRARIES = {"tokens": "tokenizers>=0.22.1,<1", "pixels": "pillow"}
_KIND = "export"
_OWNED = (GRAPH, SCRIPT, REQUIREMENTS, "tokenizer-*.json")
_MOST_BYTES = 2**31 - 2**20  # of an ONNX file


def export_model(model: Model, out: Path) -> None:
    listed = out / REQUIREMENTS
    is_older_export = listed.is_file() and _FIRST_LINE.encode() in listed.read_bytes()
    if not (is_vacant(out) or folder_kind(out) == _KIND or is_older_export):
        raise FewLabelError(
            f"{out} exists and is not a fewlabel export, so it is left alone. Name a new folder."
        )
    features = Features(model.schema)
    chances, novelty = Scoring(features.blocks(model.encoders)).predictions(model)
    names = chances.new_tensor([cell_text(name) for name in model.class_values], object)
    predicted = (chances * model.blend.weights).op("ArgMax", axis=1, keepdims=0, dtype=np.int64)
    outputs = {
        "prediction": (names[predicted], [1]),
        "confidence": (chances.gather(1, predicted.unsqueeze(1)).amax(1), [1]),
        "novel": (novelty.amax(1) > 1, [1]),
        "probabilities": (chances, [1, len(model.class_values)]),
    }
    if sum(part.ByteSize() for part in features.graph.proto.initializer) > _MOST_BYTES:
        raise FewLabelError(
            "The model is too large for an ONNX file, which holds 2 GB. Fit a smaller copy with "
            "--method distillation --set teacher=RUN, and export that."
        )
    graph = features.graph.finished(outputs)
    graph.producer_name, graph.producer_version = "fewlabel", __version__
    columns = [column.name for column in model.schema.columns] or ["vector"]
    about: dict[str, Any] = {
        "classes": model.class_values,
        "columns": columns,
        "inputs": features.inputs,
    }
    about["roles"] = {column.name: column.role for column in model.schema.columns}
    percentages = (column for column in model.schema.columns if column.unit == "%")
    about["percentages"] = {column.name: doubtful_up_to(column) for column in percentages}
    about["gaps"] = sorted(GAP_SPELLINGS)
    helper.set_model_props(graph, {key: json.dumps(value) for key, value in about.items()})

    needed = {"numpy", "onnxruntime>=1.26"}
    needed |= {_LIBRARIES[each["kind"]] for each in features.inputs if each["kind"] in _LIBRARIES}
    with output_folder(out, _KIND, _OWNED) as draft:
        (draft / GRAPH).write_bytes(graph.SerializeToString())
        shutil.copyfile(predict.__file__, draft / SCRIPT)
        (draft / REQUIREMENTS).write_text(_FIRST_LINE + "\n".join(sorted(needed)) + "\n", "utf-8")
        for name, content in features.tokenizers.items():
            (draft / name).write_text(content, "utf-8")


def agreement(model: Model, out: Path, inputs: Inputs) -> tuple[int, int]:
    """On how many of these rows the export gives the model's class, and how many could be read."""
    exported, own = predict.Model(out), model.predict(inputs)
    rows, same = np.flatnonzero(own.readable).tolist(), 0
    with progress.bar("Checking the export", len(rows)) as advance:
        for row, index in zip(rows, own.indices[rows], strict=True):
            same += exported.predict(_row(inputs, row))["prediction"] == model.class_values[index]
            advance(1)
    return same, len(rows)


def _row(inputs: Inputs, row: int) -> Any:
    cells: dict[str, Any] = {name: texts[row] for name, texts in inputs.texts.items()}
    if inputs.table is not None:
        cells |= inputs.table.iloc[row].to_dict()
    for column in inputs.schema.columns:
        if column.unit == "%" and np.isfinite(cells.get(column.name, np.nan)):
            cells[column.name] = f"{cells[column.name]}%"
        if inputs.images is not None and column.role == "image":
            image = inputs.images[row]
            decoded = image if isinstance(image, Path) else open_image(image)
            cells[column.name] = bytes(image) if isinstance(image, FileBytes) else decoded
    if inputs.array is None:
        return cells
    vector = inputs.array[[row]]
    first, *others = [column.name for column in inputs.schema.columns] or ["vector"]
    whole = vector if isinstance(vector, np.ndarray) else vector.toarray()
    return {first: whole} | {name: [] for name in others}
