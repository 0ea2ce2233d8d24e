"""The cache folder, and large arrays that lie in nameless files there, mapped into memory."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
import platformdirs

from fewlabel.core.errors import FewLabelError

LARGE = 64 * 2**20  # bytes
_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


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
    """Concatenate arrays of one dtype, without ever having all of them in memory."""
    dtypes, shapes = [], []

    def write(file: IO[bytes]) -> None:
        for part in parts:
            dtypes.append(part.dtype)
            shapes.append(part.shape)
            file.write(np.ascontiguousarray(part, dtypes[0]).reshape(-1).view(np.uint8).data)

    values = np.frombuffer(spooled(write), dtypes[0])
    return values.reshape(sum(shape[0] for shape in shapes), *shapes[0][1:])


def spans(total: int, step: int) -> Iterator[slice]:
    """Yield slices of `step` rows that cover `total`, and `release` memory between them."""
    for start in range(0, total, step):
        yield slice(start, min(start + step, total))
        release()


def release() -> None:
    """Let the system drop the mapped pages from memory. They are read again when needed."""
    if hasattr(mmap, "MADV_DONTNEED"):
        for mapped in list(_maps):
            mapped.madvise(mmap.MADV_DONTNEED)
