"""Writes users' output files and folders without losing anything that they changed there.

fewlabel records a checksum of each file that it writes, and discards only a file that still matches
it. Any other file that is in the way is kept under a new name. A command that writes one file asks
`check_output` first, and so refuses before its work instead.

A folder that fewlabel made holds its checksums itself, so they survive a move to another machine.
Those of single files are in the cache, which keeps users' own folders clean. A lost checksum only
costs a needless copy.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from fewlabel.core import progress
from fewlabel.core.atomic import exclusive, locked, new_file, new_folder
from fewlabel.core.errors import FewLabelError
from fewlabel.core.scratch import cache_root

RECORD = ".fewlabel.json"
Checksums = dict[str, list[str]]  # for each file's name, the versions of it that fewlabel wrote


def check_output(path: Path, inputs: Iterable[Path], looks_like_ours: Callable[[], bool]) -> None:
    """Refuse to replace a file, unless it is an untouched output and none of the `inputs`.

    `looks_like_ours` judges a file that has no checksum, such as one from another machine. If that
    passes, the command goes on, and `output_file` keeps a copy.
    """
    if not path.exists():
        return
    written = _recorded(path.resolve())
    if any(each.exists() and path.samefile(each) for each in inputs):
        problem = "is an input of this command or of the run"
    elif path.is_file() and path.stat().st_size == 0:
        return
    elif path.is_file() and written:
        if checksum(path) in written:
            return
        problem = "was changed after fewlabel wrote it"
    else:
        with suppress(FewLabelError):
            if path.is_file() and looks_like_ours():
                return
        problem = "holds work of yours"
    raise FewLabelError(
        f"{path} {problem}, so it is never overwritten. Name another --out, or move it away first."
    )


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` once the block ends without an error."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with exclusive(path), new_file(path) as draft:
        yield draft
        new, written = checksum(draft), _recorded(path)
        _keep_if_changed(path, path.parent, written, new)
        # The last one stays valid, in case a kill comes before the swap.
        _record(path, [*written[-1:], new])


def remove_output(path: Path) -> None:
    """Delete an output that is out of date."""
    _keep_if_changed(path, path.parent, _recorded(path.resolve()), None)
    path.unlink(missing_ok=True)


@contextmanager
def output_folder(
    path: Path,
    kind: str,
    owned: Collection[str],
    disposable: Collection[str] = (),
    known: Mapping[str, list[str]] | None = None,
    private: Collection[str] = (),
) -> Iterator[Path]:
    """Yield an empty folder, which replaces `path` once the block ends without an error.

    Files that match the `owned` patterns are an earlier version's, and go if they are untouched.
    Those that match the `disposable` patterns go in any case, and all others are carried over.
    `known` gives checksums for files that have none on record. Files that match the `private`
    patterns and have none may hold users' rows, so they are kept beside the folder and not in it.
    """
    path = path.resolve()
    with new_folder(path) as draft:
        claim_folder(draft, kind)
        yield draft
        new = {name: [checksum(draft / name)] for name in _files(draft)}
        earlier, kept = dict(known or {}) | _read(path / RECORD)[1], {}
        for name in _files(path):
            file, target = path / name, draft / name
            written = earlier.get(name) or _recorded(file)
            if _matches(name, disposable):
                continue
            is_outdated = _matches(name, owned) and (written or folder_kind(path) is None)
            if target.exists() or is_outdated:
                place = path.parent if _matches(name, private) and not written else draft
                copy = _keep_if_changed(file, place, written, new.get(name, [None])[0])
                if copy and place != draft:
                    progress.warn(f"{copy} may hold training rows. Share it as you would the data.")
            elif not target.is_symlink():
                _duplicate(file, target)
                kept[name] = earlier.get(name, [])
        for folder in path.rglob("*"):
            if folder.is_dir() and not folder.is_symlink():
                _carry_over_folder(folder, path, draft, [*owned, *disposable])
        _write(draft / RECORD, kind, {name: sums for name, sums in (kept | new).items() if sums})


def claim_folder(folder: Path, kind: str) -> None:
    """Mark a folder as a run, model, export or study, which holds its own checksums."""
    if folder_kind(folder) != kind:
        _write(folder / RECORD, kind, {})


def folder_kind(folder: Path) -> str | None:
    """The kind that `claim_folder` gave a folder, or None if fewlabel did not make it."""
    return _read(folder / RECORD)[0]


def is_vacant(folder: Path) -> bool:
    """Whether the path is free, or an empty folder."""
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def checksum(path: Path) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _keep_if_changed(file: Path, folder: Path, written: list[str], new: str | None) -> Path | None:
    """Copy `file` into `folder` and return the copy, unless fewlabel wrote it or it is `new`."""
    if not file.is_file() or file.stat().st_size == 0:
        return None
    if (found := checksum(file)) == new or found in written:
        return None
    name = f"{file.stem}-{'edited' if written else 'earlier'}-{found[:8]}{file.suffix}"
    # An earlier copy may have been edited in turn.
    while any((at / name).exists() for at in (folder, file.parent)):
        name = f"{Path(name).stem}_{file.suffix}"
    _duplicate(file.resolve(), folder / name)
    state = "was edited" if written else "has no checksum to show whether it was changed"
    progress.warn(f"{file} {state}, so it is kept as {name}.")
    return folder / name


def _carry_over_folder(folder: Path, old: Path, draft: Path, ours: Collection[str]) -> None:
    """Keep what `_files` leaves out: a user's empty folder, and the record of a nested output."""
    name = folder.relative_to(old).as_posix()
    if not _matches(f"{name}/", ours):
        (draft / name).mkdir(parents=True, exist_ok=True)
    if (folder / RECORD).is_file() and not (draft / name / RECORD).exists():
        _duplicate(folder / RECORD, draft / name / RECORD)


def _duplicate(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:  # A hard link is instant, and keeps the owner.
        os.link(file, target, follow_symlinks=False)
    except (OSError, NotImplementedError):
        shutil.copy2(file, target, follow_symlinks=False)


def _files(folder: Path) -> list[str]:
    """The files and links below a folder, except records."""
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in found if path.name != RECORD)


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _in_cache(file: Path) -> Path:
    return cache_root() / "outputs" / f"{hashlib.sha256(os.fsencode(file)).hexdigest()[:32]}.json"


def _recorded(file: Path) -> list[str]:
    records = (file.with_name(RECORD), _in_cache(file))
    return next((sums for record in records if (sums := _read(record)[1].get(file.name))), [])


def _record(file: Path, sums: list[str]) -> None:
    if kind := folder_kind(file.parent):
        record = file.with_name(RECORD)
        with locked(record, "writing"):
            _write(record, kind, _read(record)[1] | {file.name: sums})
    else:
        with suppress(OSError):
            cache_root().mkdir(mode=0o700, parents=True, exist_ok=True)
            _write(_in_cache(file), None, {file.name: sums})


def _read(record: Path) -> tuple[str | None, Checksums]:
    """A missing or damaged record vouches for nothing."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        if record.is_file():
            content = json.loads(record.read_bytes())
            return content["kind"], {name: list(sums) for name, sums in content["sha256"].items()}
    return None, {}


def _write(record: Path, kind: str | None, sums: Checksums) -> None:
    with new_file(record) as draft:
        draft.write_text(json.dumps({"kind": kind, "sha256": sums}, indent=1) + "\n", "utf-8")
