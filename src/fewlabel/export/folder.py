"""Writes the export folder, and tries it on the model's own rows."""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, helper

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.outputs import folder_kind, is_vacant, output_folder
from fewlabel.core.version import __version__
from fewlabel.data import Inputs
from fewlabel.data.values.cells import GAP_SPELLINGS, cell_text
from fewlabel.data.values.percentages import doubtful_up_to
from fewlabel.encoders import Encoder
from fewlabel.encoders.scaling import FEW_ROWS
from fewlabel.encoders.table import TableEncoder
from fewlabel.export import bundle, predict
from fewlabel.export.features import FeatureGraph
from fewlabel.export.reading import parsed_rows
from fewlabel.export.values import Value
from fewlabel.fitting.distillation import distilled
from fewlabel.model.model import Model
from fewlabel.model.multilabel import decided
from fewlabel.model.student import Student
from fewlabel.model.threshold import DECIMALS

GRAPH, SCRIPT, REQUIREMENTS, READER = "model.onnx", "predict.py", "requirements.txt", "reader.zip"
_FIRST_LINE = "# What this export from fewlabel needs."
_LIBRARIES = {"tokens": "tokenizers>=0.22.1,<1", "pixels": "pillow"}
_KIND = "export"
_OWNED = (GRAPH, SCRIPT, REQUIREMENTS, READER, "tokenizer-*.json")
_CHECKED_ROWS = 200
_MOST_BYTES = 2**31 - 2**20  # of an ONNX file


def export_model(model: Model, out: Path, inputs: Inputs | None = None) -> float | None:
    """Write the model's student as ONNX, with the script that runs it.

    Parameters
    ----------
    model : the classifier.
    out : a new folder, or an earlier export.
    inputs : the rows of the fit, from which a model that has no student teaches one.

    Returns
    -------
    The share of rows on which the student gives the model's class, or None if the model is a
    student itself.
    """
    listed = out / REQUIREMENTS
    is_older_export = listed.is_file() and _FIRST_LINE.encode() in listed.read_bytes()
    if not (is_vacant(out) or folder_kind(out) == _KIND or is_older_export):
        raise FewLabelError(
            f"{out} exists and is not a fewlabel export, so it is left alone. Name a new folder."
        )
    served, student_agreement = distilled(model, inputs, seed=0)
    if model.keeps_rows and inputs is not None:
        served = replace(served, encoders=[_anonymized(each, inputs) for each in served.encoders])
    if model.threshold and not served.threshold:
        progress.notice(
            "The export has no `accepted`: the threshold was set for the model, not for its "
            "student. Fit with --method distillation --set teacher=RUN, and audit that run."
        )
    features = FeatureGraph(model.schema)
    graph = _graph(served, features)
    needed = {"numpy", "onnxruntime>=1.26"}
    needed |= {_LIBRARIES[each["kind"]] for each in features.inputs if each["kind"] in _LIBRARIES}
    lines = [_FIRST_LINE, *sorted(needed), "# Only to read files. The class Model needs none."]
    lines += [name for name in bundle.LIBRARIES if name not in needed]
    with output_folder(out, _KIND, _OWNED, private=[GRAPH]) as draft:
        (draft / GRAPH).write_bytes(graph.SerializeToString())
        shutil.copyfile(predict.__file__, draft / SCRIPT)
        bundle.write_reader(draft / READER)
        (draft / REQUIREMENTS).write_text("\n".join(lines) + "\n", "utf-8")
        for name, content in features.tokenizers.items():
            (draft / name).write_text(content, "utf-8")
    return student_agreement if model.keeps_rows else None


def student_note(student_agreement: float) -> str:
    """Tells the user that the export is of a student, and how close that comes to the model."""
    return (
        "This model may hold its training rows, so its student was exported, which holds none. "
        f"The two agree on {student_agreement:.1%} of the rows that the student learned from."
    )


def _anonymized(encoder: Encoder, inputs: Inputs) -> Encoder:
    """Without the names of rare categories, which a table encoder of format 1 lists."""
    if not isinstance(encoder, TableEncoder) or inputs.table is None:
        return encoder
    categories = {}
    for column, names in encoder.categories.items():
        counts = inputs.table[column].value_counts()
        # A stand-in keeps the other features in place. No cell starts with a space, so none is it.
        categories[column] = [
            name if counts.get(name, 0) >= FEW_ROWS else f" {position}"
            for position, name in enumerate(names)
        ]
    return replace(encoder, categories=categories)


def _one_class(model: Model, probabilities: Value, novelty: Value) -> dict[str, Any]:
    index = (probabilities * -model.predictor.decision_weights).argmin(1)
    names = index.constant([cell_text(name) for name in model.class_values], object)
    return {
        "prediction": (names[index], [None]),
        "class_index": (index, [None]),
        "confidence": (probabilities.op("GatherElements", index[:, None], axis=1)[:, 0], [None]),
    }


def _several_labels(model: Model, probabilities: Value, novelty: Value) -> dict[str, Any]:
    chosen, confidence = decided(probabilities, novelty, model.predictor.decision_weights)
    return {"chosen": (chosen, [None, len(model.class_values)]), "confidence": (confidence, [None])}


_DECISIONS = {"classify": _one_class, "multilabel": _several_labels}


def _graph(model: Model, features: FeatureGraph) -> ModelProto:
    student, schema = model.predictor, model.schema
    assert isinstance(student, Student)
    probabilities, novelty = student.forward(features.blocks(model.encoders))
    outputs: dict[str, Any] = _DECISIONS[model.task](model, probabilities, novelty) | {
        "novel": (novelty > 1, [None]),
        "probabilities": (probabilities, [None, len(model.class_values)]),
    }
    if threshold := model.threshold:
        # Half a step below the threshold, a confidence is rounded up to it.
        accepted = outputs["confidence"][0] > threshold.confidence - 0.5 * 10.0**-DECIMALS
        if threshold.positive is not None:
            accepted = accepted.op("And", outputs["class_index"][0].eq(threshold.positive))
        outputs["accepted"] = accepted, [None]
    if sum(part.ByteSize() for part in features.graph.proto.initializer) > _MOST_BYTES:
        raise FewLabelError(
            "The model is too large for an ONNX file, which holds 2 GB. Fit a smaller copy with "
            "--method distillation --set teacher=RUN, and export that."
        )
    graph = features.graph.finished(outputs)
    graph.producer_name, graph.producer_version = "fewlabel", __version__
    metadata = {
        "classes": model.class_values,
        "columns": [column.name for column in schema.columns] or ["vector"],
        "inputs": features.inputs,
        "roles": {column.name: column.role for column in schema.columns},
        "percentages": {c.name: doubtful_up_to(c) for c in schema.columns if c.unit == "%"},
        "gaps": sorted(GAP_SPELLINGS),
        "schema": asdict(schema),
    }
    helper.set_model_props(graph, {key: json.dumps(value) for key, value in metadata.items()})
    return graph


def agreement(model: Model, out: Path, inputs: Inputs) -> tuple[int, int]:
    """Try the export on a sample of rows. Count those that get the model's class, and all tried."""
    inputs = inputs.take(np.random.default_rng(0).permutation(len(inputs))[:_CHECKED_ROWS])
    exported, own = predict.Model(out), model.predict(inputs)
    rows = np.flatnonzero(own.readable)
    with progress.bar("Checking the export", 1) as advance:
        found = exported.predict_parsed(parsed_rows(inputs.take(rows)), scores=False)
        advance(1)
    pairs = zip(found, model.named(own)[rows].tolist(), strict=True)
    return sum(result["prediction"] == named for result, named in pairs), len(rows)
