"""Plain text: a table, fastText's labeled lines, or one text on each line."""

import re
from collections.abc import Iterator

import pandas as pd

from fewlabel.data.io.formats import delimited
from fewlabel.data.io.formats.grid import has_usual_name
from fewlabel.data.io.formats.lines import TextFile, in_pieces
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.values.cells import TEXT, object_cells

_PREFIX = "__label__"
_LABEL = re.compile(rf"(?<!\S){_PREFIX}(\S+)\s*")  # fastText takes one anywhere in the line.


def read(file: TextFile) -> Iterator[Sheet]:
    """Read a .txt file in pieces: as a table if it looks like one, or else a text a line."""

    def lines() -> Iterator[tuple[int, str]]:
        numbered = enumerate(file.lines(), 1)
        return ((number, line.rstrip("\r\n")) for number, line in numbered if line.strip())

    cells = re.split(f"[{delimited.SEPARATORS}]", next(lines(), (0, ""))[1])
    is_table = len(cells) > 1 and has_usual_name(cells) and not _LABEL.search(cells[0])
    counts = (len(_LABEL.findall(text)) for _, text in lines() if _PREFIX in text)
    most_labels = 0 if is_table else max(counts, default=0)
    if is_table or (not most_labels and len(cells) > 1 and all("\t" in t for _, t in lines())):
        yield from delimited.read(file)
        return
    for piece, _ in in_pieces(((line, len(line[1])) for line in lines()), 1):
        numbers, texts = [number for number, _ in piece], [text for _, text in piece]
        frame = pd.DataFrame(_columns(texts, most_labels))
        yield Sheet(frame, str(file.path), numbers, "line", file.path.parent, named=most_labels > 0)


def _columns(lines: list[str], most_labels: int) -> dict[str, pd.Series]:
    """The labels are lists if any line of the file has several."""
    if most_labels == 0:
        return {"text": pd.Series(lines, dtype=TEXT)}
    texts = pd.Series([_LABEL.sub("", line).strip() for line in lines], dtype=TEXT)
    found = [_LABEL.findall(line) for line in lines]
    if most_labels > 1:
        return {"text": texts, "label": object_cells([labels or None for labels in found])}
    return {"text": texts, "label": pd.Series(["".join(labels) for labels in found], dtype=TEXT)}
