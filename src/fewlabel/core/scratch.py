"""The cache folder, and large arrays that lie in nameless files there, mapped into memory."""

import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import platformdirs

from fewlabel.core.errors import FewLabelError

LARGE = 64 * 2**20  # bytes
_CELLS_AT_ONCE = 2**20
_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
_pages_after_release = 0


def cache_root() -> Path:
    """The cache folder: `$FEWLABEL_CACHE`, or else the user's cache folder."""
    chosen = os.environ.get("FEWLABEL_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("fewlabel")


@contextmanager
def writing_to_cache(other: type[Exception] = OSError) -> Iterator[None]:
    """Turn an OSError, or an error of the `other` type, into advice about the cache folder."""
    try:
        yield
    except (OSError, other) as error:
        raise FewLabelError(
            f"Cannot write to the cache in {cache_root()}: {error}. Make room there, or set "
            "the environment variable FEWLABEL_CACHE to a folder that you can write to."
        ) from error


def spooled(write: Callable[[IO[bytes]], None]) -> bytearray | mmap.mmap:
    """Collect what `write` writes: in memory if it is small, or else in a mapped file."""
    with suppress(OSError):  # Small input needs no cache.
        cache_root().mkdir(mode=0o700, parents=True, exist_ok=True)
    with writing_to_cache(), tempfile.SpooledTemporaryFile(LARGE, dir=str(cache_root())) as file:
        write(file)
        if file.tell() <= LARGE:
            file.seek(0)
            return bytearray(file.read())
        file.flush()
        _maps.add(mapped := mmap.mmap(file.fileno(), 0))
        return mapped


def stacked(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Concatenate arrays in the first one's dtype, without ever having many of them in memory."""
    parts, first, size = iter(parts), [], 0
    for part in parts:
        first.append(part)
        if (size := size + part.nbytes) > LARGE and part.dtype != object:
            break
    else:
        return np.concatenate(first, dtype=first[0].dtype, casting="unsafe")
    dtype, shape = first[0].dtype, first[0].shape[1:]

    def write(file: IO[bytes]) -> None:
        for part in chain(first, parts):
            file.write(np.ascontiguousarray(part, dtype).reshape(-1).view(np.uint8).data)

    return np.frombuffer(spooled(write), dtype).reshape(-1, *shape)


def by_rows(function: Callable[[slice], np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Stack what `function` gives for each few rows of a possibly mapped array of this shape."""
    step = max(1, _CELLS_AT_ONCE // max(1, math.prod(shape[1:])))
    if shape[0] <= step:
        return function(slice(0, shape[0]))
    return stacked(map(function, spans(shape[0], step)))


def taken(array: Any, rows: np.ndarray) -> Any:
    """`array[rows]`, without bringing all of a mapped array into memory for scattered rows."""
    if not isinstance(array, np.ndarray) or array.nbytes <= LARGE:
        return array[rows]
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows
    result, order = np.empty((len(rows), *array.shape[1:]), array.dtype), np.argsort(rows)
    regions = rows[order] * (array.nbytes // len(array)) // LARGE
    for some in np.split(order, 1 + np.flatnonzero(np.diff(regions))):
        result[some] = array[rows[some]]
        release()
    return result


def spans(total: int, step: int) -> Iterator[slice]:
    """Yield slices of `step` rows that cover `total`, and `release` memory between them."""
    for start in range(0, total, step):
        yield slice(start, min(start + step, total))
        release()


def release() -> None:
    """Let the system drop the mapped pages from memory. They are read again when needed.

    That takes time in proportion to the maps' size, so it waits until there are many such pages.
    """
    global _pages_after_release
    if not _maps or not hasattr(mmap, "MADV_DONTNEED"):
        return
    pages = _mapped_pages()
    if pages is None or abs(pages - _pages_after_release) * mmap.PAGESIZE > LARGE:
        for mapped in list(_maps):
            mapped.madvise(mmap.MADV_DONTNEED)
        _pages_after_release = _mapped_pages() or 0


def _mapped_pages() -> int | None:
    """How many pages of files this process has in memory, where the system tells."""
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[2])
    except OSError:
        return None
