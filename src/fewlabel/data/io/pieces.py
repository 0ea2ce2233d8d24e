"""A large file is read in pieces: to join them on the disk, or to take them one at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from fewlabel.core.scratch import spooled
from fewlabel.data.io.sheet import Sheet, WholeFile


def joined(pieces: Iterator[Sheet]) -> Sheet:
    """Join the pieces of a file into one sheet.

    Columns of text and of Parquet's types are mapped from the disk. Objects stay in memory.
    """
    first, second = next(pieces), next(pieces, None)
    if second is None:
        return first
    numbers = []

    def frames() -> Iterator[pd.DataFrame]:
        for piece in chain([first, second], pieces):
            numbers.append(np.asarray(piece.row_numbers))
            yield piece.frame

    def write(file: IO[bytes]) -> None:
        with pa.ipc.new_stream(file, _table(first.frame).schema) as writer:
            for frame in frames():
                writer.write_table(_table(frame))

    if first.holds_objects:
        frame = pd.concat(frames(), ignore_index=True)
    else:
        table = pa.ipc.open_stream(pa.py_buffer(spooled(write))).read_all()
        types = first.frame.dtypes.items()
        frame = pd.DataFrame(
            {name: of.__from_arrow__(table[name]) for name, of in types}, copy=False
        )
    return replace(first, frame=frame, row_numbers=np.concatenate(numbers))


def one_at_a_time(read: Callable[[], Iterator[Sheet]]) -> Iterator[Sheet]:
    """Yield the pieces of a file, each linked to the whole, to look up spellings there."""
    pieces = read()
    first, second = next(pieces), next(pieces, None)
    if second is None:
        yield first
        return
    file = WholeFile(first, read)
    for piece in chain([first, second], pieces):
        yield replace(piece, file=file)


def _table(frame: pd.DataFrame) -> pa.Table:
    return pa.table({name: pa.array(cells.array) for name, cells in frame.items()})
