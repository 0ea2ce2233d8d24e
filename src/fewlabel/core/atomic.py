"""Writes that either happen whole or leave what was there."""

import glob
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError

LABELS_LOCK = "labels"


def _beside(path: Path, purpose: str) -> Path:
    # The suffix is kept because writers choose their format by it.
    return path.with_name(f".{path.stem}.{purpose}-{uuid.uuid4().hex[:8]}{path.suffix}")


def _left_beside(path: Path, purpose: str) -> list[Path]:
    pattern = f".{glob.escape(path.stem)}.{purpose}-{'[0-9a-f]' * 8}{glob.escape(path.suffix)}"
    return list(path.parent.glob(pattern))


@contextmanager
def locked(path: Path, purpose: str) -> Iterator[None]:
    """Hold a lock on `path`, so that one process at a time works on it.

    The lock file lies beside the path, which may be swapped meanwhile.
    """
    lock = FileLock(path.with_name(f".{path.name}.{purpose}"), is_singleton=True)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        progress.notice(f"Waiting for another fewlabel command, which is writing {path}.")
        lock.acquire()
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):
                Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Lock `path` for writing, after clearing away what a killed command left of it."""
    path = path.resolve()
    if not (path.name and os.access(path.parent, os.W_OK)):  # Then it cannot be swapped either.
        yield
        return
    with locked(path, "writing"):
        for left in _left_beside(path, "earlier") + _left_beside(path, "draft"):
            if left.is_file():
                left.unlink()
            elif not path.exists() and ".earlier-" in left.name.removeprefix(f".{path.stem}"):
                left.rename(path)
            else:
                shutil.rmtree(left, ignore_errors=True)
        yield


def recover(path: Path) -> None:
    """Restore a folder that is missing because a command was killed while replacing it."""
    if not path.exists() and _left_beside(path.resolve(), "earlier"):
        with exclusive(path):
            pass
        with locked(path.resolve(), LABELS_LOCK):  # which removes the killed command's file
            pass


@contextmanager
def new_file(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a path to write to. It replaces `path` once the block ends without an error.

    It takes the permissions of the file that it replaces, and is private until then.
    A `durable` file is on the disk itself before the swap.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _beside(path, "draft")
    try:
        if path.exists():
            draft.touch(mode=0o600)
        yield draft
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        _copy_permissions(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder. It replaces `path` once the block ends without an error.

    It and all in it take the permissions of what they replace, and it is private until then.
    """
    path = path.resolve()
    if Path.cwd().is_relative_to(path):
        raise FewLabelError(
            f"{path} cannot be replaced while you work inside it. Name a folder within it, or "
            "run the command from outside."
        )
    draft, earlier = _beside(path, "draft"), _beside(path, "earlier")
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(exclusive(path))
            draft.mkdir(mode=0o700 if path.exists() else 0o777)
        except OSError as error:
            raise FewLabelError(
                f"Cannot make {path}: {error.strerror}. Name another folder."
            ) from None
        stack.callback(_tidy, path, draft, earlier)
        yield draft
        if path.exists():
            for each in [*draft.rglob("*"), draft]:
                _copy_permissions(path / each.relative_to(draft), each)
            path.rename(earlier)
        draft.rename(path)


def _copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the owner, group, mode and access list of `old`, as far as this user may."""
    if not old.exists() or new.is_symlink() or old.is_dir() != new.is_dir():
        return
    wanted, own = old.stat(), new.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, wanted.st_gid)
            os.chown(new, wanted.st_uid, -1)
    with suppress(OSError):  # Some file systems have no permissions.
        shutil.copystat(old, new)
        os.utime(new, ns=(own.st_atime_ns, own.st_mtime_ns))
        if new.stat().st_gid != wanted.st_gid:  # Another group must not gain its rights.
            new.chmod(stat.S_IMODE(wanted.st_mode) & ~stat.S_IRWXG)


def _tidy(path: Path, draft: Path, earlier: Path) -> None:
    if earlier.exists() and not path.exists():
        earlier.rename(path)
    shutil.rmtree(draft, ignore_errors=True)
    shutil.rmtree(earlier, ignore_errors=True)
