"""The cache folder, and large arrays that lie in nameless files there, mapped into memory."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import platformdirs

from fewlabel.core.errors import FewLabelError

LARGE = 64 * 2**20  # bytes
_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


def cache_root() -> Path:
    chosen = os.environ.get("FEWLABEL_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("fewlabel")


@contextmanager
def writing_to_cache(other: type[Exception] = OSError) -> Iterator[None]:
    try:
        yield
    except (OSError, other) as error:
        raise FewLabelError(
            f"Cannot write to the cache in {cache_root()}: {error}. Make room there, or set "
            "the environment variable FEWLABEL_CACHE to a folder that you can write to."
        ) from error


def spooled(write: Callable[[IO[bytes]], None]) -> bytearray | mmap.mmap:
    """What `write` writes: in memory if it is small, and otherwise on the disk."""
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
    """As np.concatenate of arrays of one type, without ever holding them all."""
    forms: list[tuple[Any, ...]] = []

    def write(file: IO[bytes]) -> None:
        for part in parts:
            forms.append((part.dtype, len(part), part.shape[1:]))
            file.write(np.ascontiguousarray(part, forms[0][0]).reshape(-1).view(np.uint8).data)

    content = spooled(write)
    return np.frombuffer(content, forms[0][0]).reshape(sum(f[1] for f in forms), *forms[0][2])


def spans(total: int, step: int) -> Iterator[slice]:
    """Slices that cover so many rows. Between them, mapped pages are left to the system."""
    for start in range(0, total, step):
        yield slice(start, min(start + step, total))
        release()


def release() -> None:
    if hasattr(mmap, "MADV_DONTNEED"):
        for mapped in list(_maps):
            mapped.madvise(mmap.MADV_DONTNEED)
