"""JSON Lines. Values stay the Python objects that JSON gives, so that 1 never becomes 1.0."""

import json
import math
from pathlib import Path
from typing import Any

import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.data.cells import cell_text, object_cells, python_values
from fewlabel.data.sheet import Sheet, check_names

_EXAMPLE = '{"text": "...", "label": null}'


def read(path: Path) -> Sheet:
    text = path.read_text(encoding="utf-8-sig")
    is_array = text.lstrip().startswith("[")
    if is_array:
        records = dict(enumerate(_parse(text, 1, path), 1))
    else:
        # Not splitlines(), which also splits at characters that JSON strings may hold.
        lines = enumerate(text.split("\n"), 1)
        records = {number: _parse(line, number, path) for number, line in lines if line.strip()}
    row_word = "record" if is_array else "line"
    for number, record in records.items():
        if not isinstance(record, dict):
            raise FewLabelError(
                f"{path}, {row_word} {number} is not a JSON object. Write each row like {_EXAMPLE}."
            )
    names = list(dict.fromkeys(name for record in records.values() for name in record))
    check_names(names, str(path))
    frame = pd.DataFrame(
        {name: object_cells([record.get(name) for record in records.values()]) for name in names}
    )
    return Sheet(frame, str(path), list(records), row_word=row_word, base=path.parent)


def write(sheet: Sheet, path: Path) -> list[str]:
    names = sheet.columns
    columns = [python_values(cells) for _, cells in sheet.frame.items()]
    # A lone surrogate is written as the escape that JSON has for it.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for row in zip(*columns, strict=True):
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
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _unlike_json(value: Any) -> str | None:
    return cell_text(value) or None
