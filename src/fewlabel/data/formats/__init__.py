"""One module for each file format, with its reader and its writer."""

from collections.abc import Callable, Iterator
from pathlib import Path

from fewlabel.data.formats import delimited, jsonl, parquet, xlsx
from fewlabel.data.sheet import Sheet

# A reader gives a file in one or more pieces, and a writer takes such pieces.
READERS: dict[str, Callable[[Path], Iterator[Sheet]]] = {
    ".csv": delimited.read,
    ".tsv": delimited.read,
    ".txt": delimited.read_txt,
    ".jsonl": jsonl.read,
    ".ndjson": jsonl.read,
    ".json": jsonl.read,
    ".parquet": parquet.read,
    ".xlsx": xlsx.read,
}

# A writer returns notes on what it could not write as given.
WRITERS: dict[str, Callable[[Iterator[Sheet], Path], list[str]]] = {
    ".csv": delimited.write,
    ".tsv": delimited.write,
    ".jsonl": jsonl.write,
    ".parquet": parquet.write,
    ".xlsx": xlsx.write,
}
