"""The surest and the least sure unlabeled rows of each class, as short texts or thumbnails."""

import base64
import io
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewlabel.core.scratch import by_rows
from fewlabel.data import describe_row
from fewlabel.data.dataset import ImageSource, Inputs
from fewlabel.data.io.images import open_image
from fewlabel.report.facts import Facts
from fewlabel.report.predictions import Predictions

THUMBNAIL_SIDE = 96
MAX_TEXT_LENGTH = 220
EXAMPLE_BUDGET = 100  # of each sort, shared among the classes
# Rows looked at for each one shown, so that duplicates do not fill a list.
CANDIDATES_PER_EXAMPLE = 5


def example_facts(inputs: Inputs, predictions: Predictions) -> list[Facts]:
    """The surest and the least sure unlabeled rows of each predicted class."""
    classes = predictions.main_classes()
    most = 3 if inputs.images is None else 5
    each = int(np.clip(EXAMPLE_BUDGET // max(len(classes), 1), 1, most))
    groups = []
    for index in classes:
        rows = predictions.pool[predictions.chosen[predictions.pool, index]]
        if len(rows) == 0:
            continue
        of_class = replace(predictions, confidence=_column(predictions.probabilities, index))
        rows = rows[np.argsort(-of_class.confidence[rows], kind="stable")]
        upper, lower = np.array_split(rows, 2)
        groups.append(
            {
                "class": int(index),
                "surest": first_distinct(inputs, of_class, upper, each),
                "least_sure": first_distinct(inputs, of_class, lower[::-1], each),
            }
        )
    return groups


def _column(matrix: np.ndarray, index: int) -> np.ndarray:
    return by_rows(lambda some: matrix[some, index].copy(), matrix.shape)


def first_distinct(
    inputs: Inputs, predictions: Predictions, rows: np.ndarray, count: int
) -> list[Facts]:
    """The first `count` of `rows` that look different from one another."""
    examples: dict[str | None, Facts] = {}
    for row in rows[: count * CANDIDATES_PER_EXAMPLE].tolist():
        text, picture = shown_form(inputs, row)
        confidence = round(float(predictions.confidence[row]), 4)
        example = {"row": row, "confidence": confidence, "text": text, "picture": picture}
        examples.setdefault(picture or text, example)
        if len(examples) == count:
            break
    return list(examples.values())


def shown_form(inputs: Inputs, row: int) -> tuple[str, str | None]:
    """A row as a short text and, for a picture, a thumbnail."""
    if inputs.images is None:
        return describe_row(inputs, row, MAX_TEXT_LENGTH), None
    source = inputs.images[row]
    return source.name if isinstance(source, Path) else "", _thumbnail(source)


def _thumbnail(source: ImageSource) -> str | None:
    """A small JPEG in base64."""
    picture = open_image(source, size_hint=THUMBNAIL_SIDE)
    if picture is None:
        return None
    picture = picture.copy()  # it may be the user's own object, and thumbnail() works in place
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    picture.info.clear()  # a JPEG comment would otherwise be forwarded too
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return base64.b64encode(encoded.getvalue()).decode("ascii")
