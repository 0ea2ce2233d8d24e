"""JSON Lines. Values stay the Python objects that JSON gives, so that 1 never becomes 1.0."""

import json
import math
from collections.abc import Iterator
from itertools import count, repeat
from pathlib import Path
from typing import Any

import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.data.io.formats.lines import TextFile, in_pieces
from fewlabel.data.io.formats.xlsx_cells import unformatted
from fewlabel.data.io.sheet import Sheet, check_names, check_width
from fewlabel.data.values.cells import cell_text, object_cells, python_values

_EXAMPLE = '{"text": "...", "label": null}'


def read(file: TextFile) -> Iterator[Sheet]:
    """Read JSON Lines, or one JSON array of objects, in pieces."""
    path, is_array = file.path, file.read(1000).lstrip().startswith("[")
    row_word = "record" if is_array else "line"
    whole = _parse(file.read(), 1, path) if is_array else []

    def records() -> Iterator[tuple[tuple[int, dict], int]]:
        lines = ((n, line) for n, line in enumerate(file.lines(), 1) if line.strip())
        parsed = ((n, _parse(line.rstrip(), n, path), len(line)) for n, line in lines)
        for number, record, length in zip(count(1), whole, repeat(0)) if is_array else parsed:
            if not isinstance(record, dict):
                raise FewLabelError(
                    f"{path}, {row_word} {number} is not a JSON object. "
                    f"Write each row like {_EXAMPLE}."
                )
            yield (number, record), length

    names: dict[str, Any] = {}  # Any row may bring a new one, so they take a pass of their own.
    for (_, record), _ in records():
        names |= record
        check_width(len(names), str(path))
    check_names(list(names), str(path))
    for piece, _ in in_pieces(records(), len(names)):
        columns = {name: object_cells([record.get(name) for _, record in piece]) for name in names}
        numbers = [number for number, _ in piece]
        yield Sheet(pd.DataFrame(columns), str(path), numbers, row_word, path.parent)


def write(sheets: Iterator[Sheet], path: Path) -> list[str]:
    """Write one JSON object for each row."""
    # A lone surrogate is written as the escape that JSON has for it.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for sheet in sheets:
            names, columns = sheet.columns, (cells for _, cells in sheet.frame.items())
            for row in zip(*map(python_values, columns), strict=True):
                record = dict(zip(names, map(_json_value, row), strict=True))
                file.write(json.dumps(record, ensure_ascii=False, default=_unlike_json) + "\n")
    return []


def _parse(text: str, first_line: int, path: Path) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise FewLabelError(
            f"{path}, line {line} is not valid JSON ({getattr(error, 'msg', error)}). "
            f"Put one object on each line, like {_EXAMPLE}."
        ) from None


def _json_value(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else unformatted(value)


def _unlike_json(value: Any) -> str | None:
    return cell_text(value) or None
