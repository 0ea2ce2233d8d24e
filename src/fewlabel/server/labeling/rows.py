"""Shows a run's rows as the user gave them."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core.wording import shortened
from fewlabel.data import Inputs, Source, describe_row, row_fingerprints
from fewlabel.data.io.images import open_image
from fewlabel.data.labels.answers import fingerprint_text
from fewlabel.data.schema.identifiers import has_id_name
from fewlabel.data.values.cells import as_text, cells_at

_LONGEST_TEXT, _LONGEST_VALUE, _LONGEST_SUMMARY = 20_000, 300, 160
_MOST_COLUMNS = 1000
_PICTURE_SIDE = 2048


class RowViews:
    """The inputs of each row, with its id and its picture's file name.

    Other columns are left out, since they may hold a label or a guess.

    Parameters
    ----------
    source : Source
    inputs : Inputs
        The same rows, parsed.
    """

    def __init__(self, source: Source, inputs: Inputs) -> None:
        self.sheet, self.suffix, self.inputs = source.whole, source.suffix, inputs
        self.fingerprints = row_fingerprints(inputs)
        columns, own = inputs.schema.columns, {column.name for column in inputs.schema.columns}
        self._values = [c.name for c in columns if c.role not in ("text", "image", "vector")]
        own |= {name.strip() for name in (inputs.schema.label, *inputs.schema.guesses)}
        own |= set(inputs.schema.label_columns)
        self._ids = [
            name for name in self.sheet.columns if has_id_name(name) and name.strip() not in own
        ]
        self._views: dict[int, dict[str, Any]] = {}

    def mark(self, row: int) -> str | None:
        """Return a row's fingerprint, by which a page shows that it means this very row."""
        is_row = 0 <= row < len(self.fingerprints)
        return fingerprint_text(int(self.fingerprints[row])) if is_row else None

    def views(self, rows: Iterable[int]) -> list[dict[str, Any]]:
        """Return what the page shows of these rows. It is kept, as wide tables take a while."""
        rows = list(rows)
        if new := [row for row in rows if row not in self._views]:
            ids, values = self._cells(self._ids, new), self._cells(self._values, new)
            for row, *cells in zip(new, ids, values, strict=True):
                self._views[row] = self._view(row, *cells)
        return [self._views[row] for row in rows]

    def picture(self, row: int) -> tuple[bytes, str] | None:
        """Return a row's picture and its media type, or None if it has none that can be read."""
        images = self.inputs.images
        if images is None or (picture := open_image(images[row], _PICTURE_SIDE)) is None:
            return None
        picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        kind = "png" if max(picture.size) <= 512 else "jpeg"  # PNG is slow for photographs.
        picture.save(encoded := io.BytesIO(), kind, quality=92)
        return encoded.getvalue(), f"image/{kind}"

    def _cells(self, names: list[str], rows: list[int]) -> list[list[tuple[str, str]]]:
        found: list[list[tuple[str, str]]] = [[] for _ in rows]
        for name in names[:_MOST_COLUMNS]:
            texts = as_text(cells_at(self.sheet.cells_or_blanks(name), np.array(rows)))
            for pairs, text in zip(found, texts, strict=True):
                pairs.append((name, shortened(text, _LONGEST_VALUE)))
        return found

    def _view(self, row: int, names: list, values: list) -> dict[str, Any]:
        inputs = self.inputs
        texts = [(name, shortened(each[row], _LONGEST_TEXT)) for name, each in inputs.texts.items()]
        if inputs.array is not None:
            texts.append(("numbers", describe_row(inputs, row)))
        if inputs.images is not None and isinstance(path := inputs.images[row], Path):
            names = [*names, ("file", path.name)]
        return {
            "row": row,
            "mark": self.mark(row),
            "names": names,
            "texts": texts,
            "values": values,
            "picture": inputs.images is not None,
            "summary": describe_row(inputs, row, _LONGEST_SUMMARY),
        }
