"""One module for each file format, with its reader and its writer."""

from collections.abc import Callable, Iterator
from pathlib import Path

from fewlabel.core.errors import FewLabelError
from fewlabel.data.io.formats import delimited, jsonl, parquet, txt, xlsx
from fewlabel.data.io.formats.lines import GZIP, TextFile
from fewlabel.data.io.sheet import Sheet

# A reader gives a file in one or more pieces, and a writer takes such pieces.
_TEXT_READERS: dict[str, Callable[[TextFile], Iterator[Sheet]]] = {
    **dict.fromkeys((".csv", ".tsv"), delimited.read),
    ".txt": txt.read,
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), jsonl.read),
}
_BINARY_READERS: dict[str, Callable[[Path], Iterator[Sheet]]] = {
    ".parquet": parquet.read,
    ".xlsx": xlsx.read,
}
READABLE_SUFFIXES = (*_TEXT_READERS, *_BINARY_READERS, *(s + GZIP for s in _TEXT_READERS))

# A writer returns notes on what it could not write as given.
WRITERS: dict[str, Callable[[Iterator[Sheet], Path], list[str]]] = {
    ".csv": delimited.write,
    ".tsv": delimited.write,
    ".jsonl": jsonl.write,
    ".parquet": parquet.write,
    ".xlsx": xlsx.write,
}


def read_file(path: Path, encoding: str | None) -> Iterator[Sheet]:
    """The rows of a file, in pieces, by the reader that its extension names."""
    text = TextFile(path, encoding)
    if text.suffix in _TEXT_READERS:
        pieces = _TEXT_READERS[text.suffix](text)
    elif path.suffix.lower() in _BINARY_READERS:
        pieces = _BINARY_READERS[path.suffix.lower()](path)
    else:
        raise FewLabelError(
            f"{path} is not in a format that fewlabel reads. Give a folder of images or texts, or "
            f"save the rows as one of {', '.join([*_TEXT_READERS, *_BINARY_READERS])}. "
            f"The text formats may be gzipped, as in .csv{GZIP}."
        )
    if path.stat().st_size == 0:
        raise FewLabelError(f"{path} is empty. Save or export it again.")
    for sheet in pieces:
        if len(sheet) == 0:
            raise FewLabelError(f"{path} has no rows of data. Give a header and rows below it.")
        yield sheet
