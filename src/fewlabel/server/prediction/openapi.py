"""The OpenAPI description of `POST /predict`, from a model's own columns and classes."""

from typing import Any

from fewlabel.data import Column
from fewlabel.data.values import durations
from fewlabel.data.values.cells import cell_text
from fewlabel.server.prediction.rows import MAX_BYTES, MAX_PIXELS, MAX_ROWS, RowReader

Json = dict[str, Any]

_BY_ROLE: dict[str, Json] = {
    "text": {"type": ["string", "null"]},
    "category": {"type": ["string", "number", "boolean", "null"]},
    "number": {"type": ["number", "string", "boolean", "null"]},
    "date": {"type": ["string", "null"], "description": "Like 2024-01-31 or 2024-01-31T09:30Z."},
    "vector": {"type": "array", "items": {"type": ["number", "null"]}},
    "image": {"type": "string", "contentEncoding": "base64", "description": "A picture's file."},
}
_ERRORS = {
    400: "The body is not JSON.",
    401: "The token is missing or wrong.",
    403: "The request came from a web page, or named another host.",
    408: "The body took too long to arrive.",
    413: f"Past {MAX_BYTES:,} bytes, {MAX_ROWS:,} rows or {MAX_PIXELS:,} pixels.",
    415: "The content type is not application/json.",
    422: "A row cannot be read. The detail names it, counting from 0.",
    429: "Too much is waiting. Try again shortly.",
}


def operation(model: Any, reader: RowReader) -> Json:
    """The request body and the responses."""
    row = _object({name: _cell(column, reader) for name, column in reader.columns.items()})
    rows = {"type": "array", "items": row, "minItems": 1, "maxItems": MAX_ROWS}
    predictions = {"type": "array", "items": _prediction(model)}
    responses = {"200": _content({"predictions": predictions}, "One prediction for each row.")}
    for status, meaning in _ERRORS.items():
        responses[str(status)] = _content({"detail": {"type": "string"}}, meaning)
    body = _content({"rows": rows}, "The rows to label. Other columns are ignored.")
    return {"requestBody": body | {"required": True}, "responses": responses}


def _cell(column: Column, reader: RowReader) -> Json:
    cell = dict(_BY_ROLE[column.role])
    if column.role == "vector" and len(reader.columns) == 1:
        cell |= dict.fromkeys(("minItems", "maxItems"), reader.schema.width)
    if column.unit == "%":
        cell["description"] = 'A percentage with its sign, like "62.3%".'
    elif column.unit in durations.UNITS:
        cell["description"] = f"A number of seconds, or a time as {column.unit}."
    elif column.unit:
        cell["description"] = f"The training rows had the unit {column.unit}."
    return cell


def _prediction(model: Any) -> Json:
    """All but `accepted` are null for a row whose text is empty."""
    fields: Json = {
        "prediction": {"type": ["string", "null"]},
        "confidence": {"type": ["number", "null"]},
        "novel": {"type": ["boolean", "null"]},
    }
    if classes := getattr(model, "class_values", None):
        one: Json = {"enum": classes}
        value = {"type": "array", "items": one} if model.task == "multilabel" else one
        fields["prediction"] = {"anyOf": [value, {"type": "null"}]}
        if model.threshold:
            fields["accepted"] = {"type": "boolean"}
        scores = _object({cell_text(name): {"type": "number"} for name in classes})
        fields["scores"] = scores | {"type": ["object", "null"]}
    return _object(fields)


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _content(properties: Json, description: str) -> Json:
    media = {"application/json": {"schema": _object(properties)}}
    return {"description": description, "content": media}
