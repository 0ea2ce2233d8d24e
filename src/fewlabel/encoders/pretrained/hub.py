"""Finds a model of the Hugging Face hub on disk, and downloads it only if it is not there."""

import math
import re
import time
from contextlib import suppress
from pathlib import Path

from fewlabel.core.errors import FewLabelError
from fewlabel.core.progress import notice, warn
from fewlabel.encoders.pretrained import files
from fewlabel.encoders.pretrained.cache import cache_path, read_checked, write_checked
from fewlabel.encoders.pretrained.files import Sort
from fewlabel.encoders.pretrained.quiet import first_line, quietly

_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_REVISION = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*", re.ASCII)
_MODULES = "modules.json"
_ANSWER_SECONDS = 10
_BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
_PAUSE_SECONDS = (1, 3, 9)
_LARGE_BYTES = 400_000_000


def snapshot(
    name: str, sort: Sort, revision: str | None = None, pools_by_mean: bool = False
) -> Path:
    """Give the model's folder, which is named after its commit.

    `revision` is a branch, tag or commit. A text model without its pooling settings still runs, and
    pools by the mean. So a copy that may lack them is given only if the caller knows that it does.
    """
    if not _NAME.fullmatch(name):
        raise FewLabelError(
            f"{name} is neither a folder nor a model on the Hugging Face hub. Give a folder "
            f"that exists, a name like owner/model, or {files.OFFLINE_ENCODER[sort]}."
        )
    if not _REVISION.fullmatch(revision := revision or "main"):
        raise FewLabelError(
            f"{revision} is no revision on the Hugging Face hub. Give a branch, tag or commit."
        )
    folder = _downloaded(name, sort, revision)
    if folder and (sort == "image" or pools_by_mean or _pooling_is_known(name, folder)):
        return folder
    try:
        return _download_patiently(name, sort, revision)
    except FewLabelError:
        raise
    except Exception as error:  # The hub's client raises its HTTP library's types too.
        raise FewLabelError(
            f"Cannot fetch {name} from the Hugging Face hub: {_cause(error, revision)}. There is "
            "no complete copy on this machine. Check the name and the network, give a model's "
            f"folder, or use {files.OFFLINE_ENCODER[sort]}, which needs no download."
        ) from error


def _downloaded(name: str, sort: Sort, revision: str) -> Path | None:
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        folder = Path(
            snapshot_download(
                name,
                revision=revision,
                allow_patterns=files.SETTINGS + files.WEIGHTS,
                ignore_patterns=files.IGNORED,
                local_files_only=True,
            )
        )
        files.check_settings(folder, name, sort)
        files.check_weights(folder, name)
        return folder
    return None


def _pooling_is_known(name: str, folder: Path) -> bool:
    """A download by plain transformers leaves out the files that say how to pool."""
    import huggingface_hub

    # None means that the library has neither the file nor the hub's word that there is none.
    if huggingface_hub.try_to_load_from_cache(name, _MODULES, revision=folder.name) is not None:
        return True
    # Newer versions of the library may keep the listing of a whole download, or else raise.
    with suppress(Exception):
        listed = huggingface_hub.get_cached_repo_tree(name, revision=folder.name)
        return all(file.path != _MODULES for file in listed)
    return read_checked(_no_modules_note(name, folder.name)) is not None


def _no_modules_note(name: str, commit: str) -> Path:
    return cache_path("models", (name, commit), ".no-modules")


def _download_patiently(name: str, sort: Sort, revision: str) -> Path:
    """The library retries most requests, but not for a model's listing or a 503 for a file."""
    for pause in _PAUSE_SECONDS:
        try:
            return _download(name, sort, revision)
        except Exception as error:
            if _status(error) not in _BUSY_STATUSES:
                raise
            notice(f"The Hugging Face hub is busy (HTTP {_status(error)}). Trying again.")
            time.sleep(pause)
    return _download(name, sort, revision)


def _download(name: str, sort: Sort, revision: str) -> Path:
    """File by file, since `snapshot_download` settles for a partial copy when a request fails."""
    from huggingface_hub import model_info

    with quietly():  # Unlike a download, this fails at once when there is no network.
        info = model_info(name, revision=revision, timeout=_ANSWER_SECONDS)
    listed = [file.rfilename for file in info.siblings or []]
    settings, weights = (files.among(listed, kind) for kind in (files.SETTINGS, files.WEIGHTS))
    if not settings:
        raise FewLabelError(f"{name} is not a model: it has no config.json. Name another.")
    for file in settings:
        path = _fetch(name, file, info.sha)
    folder = path.parents[file.count("/")]
    files.check_settings(folder, name, sort)
    if sort == "text" and _MODULES not in listed:
        write_checked(_no_modules_note(name, folder.name), b"")
    if missing := [file for file in weights if not (folder / file).is_file()]:
        _announce(name, missing, info.sha)
    for file in missing:
        _fetch(name, file, info.sha)
    files.check_weights(folder, name)
    # Asked by the revision's name, the library remembers its commit, for use without a network.
    _fetch(name, settings[0], revision)
    return folder


def _fetch(name: str, file: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download

    with quietly():
        return Path(hf_hub_download(name, file, revision=revision))


def _announce(name: str, weights: list[str], revision: str | None) -> None:
    """Say how much is about to be downloaded. If that is much, even where notices are hidden."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    urls = (hf_hub_url(name, file, revision=revision) for file in weights)
    with quietly():  # Mirrors leave the sizes out of a model's listing.
        size = sum(get_hf_file_metadata(url).size or 0 for url in urls)
    amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{math.ceil(size / 1e6)} MB"
    (warn if size >= _LARGE_BYTES else notice)(f"Downloading {name} ({amount}), once.")


def _status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _cause(error: Exception, revision: str) -> str:
    from huggingface_hub.errors import RevisionNotFoundError

    status = _status(error)
    if isinstance(error, RevisionNotFoundError):
        return f"it has no revision {revision}"
    if status in (401, 403, 404):
        return f"there is no such model, or it needs a login (HTTP {status})"
    if status in _BUSY_STATUSES:
        return f"the hub stayed busy (HTTP {status}), so try again later"
    return first_line(error)
