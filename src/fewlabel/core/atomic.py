"""Writes that either happen whole or leave what was there."""

import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from fewlabel.core.errors import FewLabelError


def _beside(path: Path, purpose: str) -> Path:
    # The suffix is kept because writers choose their format by it.
    return path.with_name(f".{path.stem}.{purpose}-{uuid.uuid4().hex[:8]}{path.suffix}")


@contextmanager
def new_file(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a path to write to. It replaces `path` once the block ends without an error.

    A `durable` file is on the disk itself before it does.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _beside(path, "draft")
    try:
        yield draft
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path, owned: Collection[str]) -> Iterator[Path]:
    """Yield an empty folder. It replaces `path` once the block ends without an error.

    Whatever else than the `owned` names the user kept in `path` is there afterward too.
    """
    path = path.resolve()
    if Path.cwd().is_relative_to(path):
        raise FewLabelError(
            f"{path} cannot be replaced while you work inside it. Name a folder within it, or "
            "run the command from outside."
        )
    draft, earlier = _beside(path, "draft"), _beside(path, "earlier")
    try:
        draft.mkdir(parents=True)
    except OSError as error:
        raise FewLabelError(f"Cannot make {path}: {error.strerror}. Name another folder.") from None
    try:
        yield draft
        if path.exists():
            shutil.copytree(
                path,
                draft,
                symlinks=True,
                ignore=lambda folder, names: owned if Path(folder) == path else (),
                dirs_exist_ok=True,
            )
            path.rename(earlier)
        draft.rename(path)
    finally:
        if earlier.exists() and not path.exists():
            earlier.rename(path)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(earlier, ignore_errors=True)
