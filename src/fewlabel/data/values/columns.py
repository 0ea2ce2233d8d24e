"""Reads one column of a sheet in the role that it was given."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image

from fewlabel.core.scratch import release, spans, stacked
from fewlabel.data.dataset import ImageSource
from fewlabel.data.io.images import is_too_large
from fewlabel.data.io.limits import MAX_CELL_LENGTH, MAX_PIXELS
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.values.cells import (
    as_text,
    chunks_of,
    map_distinct,
    python_values,
    spelling_key,
    spread,
)

_ROWS_AT_ONCE = 10_000


def read_texts(sheet: Sheet, name: str) -> list[str]:
    """The texts, without the differences that saving a file or copying from a page brings."""
    texts = as_text(sheet.frame[name]).tolist()
    problem = f"has more than {MAX_CELL_LENGTH:,} characters. Shorten it."
    sheet.refuse([len(text) > MAX_CELL_LENGTH for text in texts], name, problem)
    for saved, plain in (("\r\n", "\n"), ("\r", "\n"), ("\N{NO-BREAK SPACE}", " ")):
        texts = [text.replace(saved, plain) for text in texts]
    return [unicodedata.normalize("NFC", text.strip()) for text in texts]


def read_categories(sheet: Sheet, name: str) -> np.ndarray:
    """The spelling key of each cell, or None for a blank."""
    return map_distinct(as_text(sheet.frame[name]), lambda text: spelling_key(text) or None)


def read_images(sheet: Sheet, name: str) -> list[ImageSource]:
    """The images of a column, not yet decoded. One that is too large is refused."""
    base = sheet.base.absolute()
    images = []
    for row, value in enumerate(_without_copies(sheet.frame[name])):
        try:
            images.append(_image_source(value, base))
        except TypeError as error:
            raise sheet.cell_error(row, name, f"is not an image. {error}") from None
        if is_too_large(images[-1]):
            problem = f"has more than {MAX_PIXELS:,} pixels. Scale it down or leave it out."
            raise sheet.cell_error(row, name, problem)
    return images


def _without_copies(cells: pd.Series) -> Iterator[Any]:
    """As `python_values`, but Parquet's bytes stay where they are."""
    if not isinstance(cells.dtype, pd.ArrowDtype):
        yield from python_values(cells)
        return
    for chunk in chunks_of(cells):
        for cell in chunk:
            is_struct = isinstance(cell, pa.StructScalar) and cell.is_valid
            value = cell.get("bytes") if is_struct else cell
            has_bytes = type(value) in (pa.BinaryScalar, pa.LargeBinaryScalar) and value.is_valid
            yield value.as_buffer() if has_bytes and value.as_buffer().size else cell.as_py()
        release()


def finds_images(sheet: Sheet, name: str) -> bool:
    """Whether the column holds images, or the path of at least one file that exists."""
    for value in python_values(spread(sheet.frame[name], 200, filled=True)):
        try:
            image = _image_source(value, sheet.base)
        except TypeError:
            return True  # Reading the column names the row.
        if os.path.isfile(image) if isinstance(image, Path) else image is not None:  # noqa: PTH113
            return True
    return False


def read_vectors(sheet: Sheet, name: str) -> np.ndarray:
    """A column of equally long lists as a matrix, with NaN for a missing list."""

    def parts() -> Iterator[np.ndarray]:
        cells, width = sheet.frame[name], None
        for span in spans(len(cells), _ROWS_AT_ONCE):
            vectors = _arrow_vectors(cells.iloc[span])
            if vectors is None or vectors.shape[1] != (width or vectors.shape[1]):
                vectors = _python_vectors(sheet, name, span)
            if (infinite := np.isinf(vectors).any(axis=1)).any():
                problem = "holds an infinite number. Correct it, or make it null."
                raise sheet.cell_error(span.start + int(infinite.argmax()), name, problem)
            width = vectors.shape[1]
            yield vectors

    return stacked(parts())


def _image_source(value: Any, base: Path) -> ImageSource:
    if isinstance(value, dict):
        value = value.get("bytes") or value.get("path")
    if isinstance(value, str | os.PathLike):
        path = os.fspath(value).strip()
        # A file that was made on Windows has backslashes in its paths.
        return base / path.replace("\\", "/") if path else None
    if value is None or isinstance(value, Image.Image | pa.Buffer):
        return value
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if hasattr(value, "__array__"):
        pixels = np.asarray(value)
        has_channels = pixels.ndim == 3 and min(pixels.shape[0], pixels.shape[2]) <= 4
        if pixels.dtype.kind in "iufb" and pixels.size and (pixels.ndim == 2 or has_channels):
            return pixels
        raise TypeError(
            f"Its shape is {pixels.shape}. Give numbers as height by width, with up to 4 channels "
            "first or last, or flatten each row to one dimension."
        )
    raise TypeError("Give a path, the bytes of a file, a PIL image or an array.")


def _arrow_vectors(cells: pd.Series) -> np.ndarray | None:
    """The quick way for Parquet's lists, where none is missing and all are equally long."""
    if not isinstance(cells.dtype, pd.ArrowDtype) or cells.isna().any():
        return None
    lists = pa.chunked_array(pa.array(cells.array)).combine_chunks()
    if not hasattr(lists, "value_lengths") or len(lists.value_lengths().unique()) != 1:
        return None
    values = lists.flatten().to_numpy(zero_copy_only=False)
    if values.dtype.kind not in "iufb":
        return None
    return values.astype(_float_type(values), copy=False).reshape(len(cells), -1)


def _python_vectors(sheet: Sheet, name: str, span: slice) -> np.ndarray:
    cells = sheet.frame[name]
    values, row = python_values(cells.iloc[span]), int(cells.notna().argmax())
    (found,) = python_values(cells.iloc[row : row + 1])
    first = np.asarray([] if found is None else found)
    vectors: np.ndarray = np.full((len(values), first.size), np.nan, _float_type(first))
    for row, value in enumerate(values):
        try:
            if value is not None:
                vectors[row] = np.asarray(value, vectors.dtype).reshape(first.size)
        except (TypeError, ValueError, OverflowError):
            problem = (
                f"is not a list of {first.size} numbers, like the first. Correct or remove it."
            )
            raise sheet.cell_error(span.start + row, name, problem) from None
    return vectors


def _float_type(values: np.ndarray) -> type:
    return np.float32 if values.dtype in (np.float16, np.float32) else np.float64
