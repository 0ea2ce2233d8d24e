"""The disk cache of vectors and converted models. Every entry carries a checksum."""

import hashlib
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import safetensors.numpy

from fewlabel.core import processes
from fewlabel.core.atomic import new_file
from fewlabel.core.scratch import cache_root, writing_to_cache

Weights = dict[str, np.ndarray]

# Raise this whenever the same model and row would give another vector.
_VERSION = 2
_KEYS_PER_QUERY = 500
_LOCK_WAIT_SECONDS = 120
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


def cache_path(section: str, identity: tuple, suffix: str) -> Path:
    """Name the file that belongs to `identity`, in a folder that only the user can enter."""
    with writing_to_cache():
        cache_root().mkdir(mode=0o700, parents=True, exist_ok=True)
        (cache_root() / section).mkdir(mode=0o700, exist_ok=True)
    name = hashlib.sha256(repr((_VERSION, identity)).encode()).hexdigest()[:32]
    return cache_root() / section / f"{name}{suffix}"


def write_checked(path: Path, content: bytes) -> None:
    """Write a cache entry atomically, with a checksum."""
    with writing_to_cache(), new_file(path) as draft:
        draft.write_bytes(_seal(path.name.encode(), content))


def read_checked(path: Path) -> bytes | None:
    """Give what `write_checked` wrote, or None if it is missing or damaged."""
    try:
        return _unseal(path.name.encode(), path.read_bytes())
    except OSError:
        return None


def cached_weights(identity: tuple | None, train: Callable[[], Weights]) -> Weights:
    """The weights cached under `identity`, which `train` makes the first time.

    With no identity, nothing is cached.
    """
    if identity is None:
        return train()
    path = cache_path("weights", identity, ".checked")
    if (content := processes.on_first(lambda: read_checked(path))) is None:
        write_checked(path, content := safetensors.numpy.save(train()))
    return safetensors.numpy.load(content)


class VectorCache:
    """One encoder's vectors, by a hash of each row.

    Every operation opens its own connection, so another process may replace a damaged file.
    """

    def __init__(self, identity: tuple) -> None:
        self.path = cache_path("vectors", identity, ".sqlite")

    def read(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        """Yield the key and vector of each entry that is there and undamaged."""
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            some = keys[start : start + _KEYS_PER_QUERY]
            query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(some))})"
            for key, sealed in self._execute(query, [some]):
                whole = key in some and isinstance(sealed, bytes)
                if whole and (content := _unseal(key, sealed)):
                    yield key, np.frombuffer(content, "<f4")

    def write(self, vectors: dict[bytes, np.ndarray]) -> None:
        """Store vectors by their keys."""
        rows = [(key, _seal(key, row.astype("<f4").tobytes())) for key, row in vectors.items()]
        if rows:
            self._execute("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    def _execute(self, statement: str, parameter_sets: Sequence[Sequence[bytes]]) -> list[tuple]:
        with writing_to_cache(sqlite3.Error):
            try:
                return self._transact(statement, parameter_sets)
            except sqlite3.DatabaseError as error:
                if not getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").startswith(_DAMAGE):
                    raise
            except UnicodeDecodeError:  # sqlite's message quoted damaged bytes.
                pass
            self.path.unlink(missing_ok=True)
            return self._transact(statement, parameter_sets)

    def _transact(self, statement: str, parameter_sets: Sequence[Sequence[bytes]]) -> list[tuple]:
        with closing(sqlite3.connect(self.path, timeout=_LOCK_WAIT_SECONDS)) as db, db:
            # No need to wait for the disk: what a power cut tears is found and encoded again.
            db.execute("PRAGMA synchronous = OFF")
            db.execute("PRAGMA page_size = 16384")
            db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            return [row for values in parameter_sets for row in db.execute(statement, values)]


class NoCache:
    """Stands in for a `VectorCache` where nothing of the rows may reach the disk."""

    def read(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        return iter(())

    def write(self, vectors: dict[bytes, np.ndarray]) -> None:
        pass


def _seal(key: bytes, content: bytes) -> bytes:
    return _checksum(key, content) + content


def _unseal(key: bytes, sealed: bytes) -> bytes | None:
    content = sealed[4:]
    return content if sealed[:4] == _checksum(key, content) else None


def _checksum(key: bytes, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(key)).to_bytes(4)
