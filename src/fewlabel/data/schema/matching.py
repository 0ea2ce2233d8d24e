"""Finds the columns of new rows that stand for those of a schema."""

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import listed
from fewlabel.data.dataset import Column, Schema
from fewlabel.data.io.own_columns import own_outputs
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.schema.identifiers import has_id_name, is_identifier
from fewlabel.data.schema.roles import infer_column
from fewlabel.data.values.cells import as_text, object_cells
from fewlabel.data.values.numeric import plain_numbers

Pairs = list[tuple[str, Column]]


def match_columns(sheet: Sheet, schema: Schema) -> Pairs:
    """For each column to read, its name in `sheet` and how to read it."""
    found = [(name, column) for column in schema.columns if (name := sheet.find(column.name))]
    # Of two columns whose names differ only in case, one cannot stand for both.
    exact = {name for name, column in found if name == column.name}
    found = [(name, column) for name, column in found if name == column.name or name not in exact]
    if schema.columns and len(found) == len(schema.columns):
        return found
    if schema.kind == "array" and not (schema.columns and sheet.named):
        return _numeric_columns(sheet, schema)
    if not (schema.named and sheet.named) or schema.kind == "image":
        names = _stand_ins(sheet, schema)
        if len(names) == len(schema.columns):
            return list(zip(names, schema.columns, strict=True))
    matched = {column.name for _, column in found}
    missing = [column.name for column in schema.columns if column.name not in matched]
    raise FewLabelError(
        f"{sheet.name} has no column {listed(missing)}, which the model needs. "
        f"Its columns are {listed(sheet.columns, 30)}. Add or rename what is missing."
    )


def _candidates(sheet: Sheet, schema: Schema) -> list[str]:
    excluded = {
        *map(sheet.find, [schema.label, *schema.guesses]),
        *own_outputs(sheet),
        *sheet.index_columns,
    }
    return [name for name in sheet.columns if name not in excluded]


def _with_roles(sheet: Sheet, names: list[str]) -> Pairs:
    # An empty column is most likely a number that these rows lack.
    return [(name, infer_column(sheet, name) or Column(name, "number")) for name in names]


def _stand_ins(sheet: Sheet, schema: Schema) -> list[str]:
    """The columns that are evidently meant, where names cannot say."""
    names = _candidates(sheet, schema)
    if schema.kind == "table":
        given = [name for name in schema.given if name not in map(str.strip, schema.guesses)]
        if sheet.named and len(names) == len(given):
            return [names[given.index(column.name)] for column in schema.columns]
        return []
    pairs = _with_roles(sheet, names)
    images = [name for name, column in pairs if column.role == "image"]
    if schema.kind == "image":
        return images if images or sheet.named else names
    if len(names) == len(schema.columns) and not images and not any(map(has_id_name, names)):
        return names
    texts = [name for name, column in pairs if column.role == "text"]
    return texts or [
        name
        for name, column in pairs
        if column.role == "category" and not is_identifier(name, sheet.frame[name], False)
    ]


def _numeric_columns(sheet: Sheet, schema: Schema) -> Pairs:
    names = [name for name in _candidates(sheet, schema) if not has_id_name(name)]
    header = plain_numbers(as_text(object_cells(sheet.columns)))
    if sheet.separator and header is not None and (header[1:] - header[:-1] != 1).any():
        raise FewLabelError(f"{sheet.name} starts with numbers. Add a row of column names above.")
    # The model's array does not say whether it held percentages in points or as fractions.
    pairs = [
        (name, Column(name, "number") if column.unit == "%" else column)
        for name, column in _with_roles(sheet, names)
    ]
    if vectors := [pair for pair in pairs if pair[1].role == "vector"]:
        return vectors
    if len(pairs) == schema.width:  # A word in one of them is then named as the error.
        return [(name, c if c.role == "number" else Column(name, "number")) for name, c in pairs]
    numbers = [pair for pair in pairs if pair[1].role == "number"]
    if len(numbers) > schema.width:
        return [pair for pair in numbers if not is_identifier(pair[0], sheet.frame[pair[0]], True)]
    return numbers
