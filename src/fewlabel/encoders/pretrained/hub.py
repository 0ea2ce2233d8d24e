"""Finds a model of the Hugging Face hub on disk, and downloads it only if it is not there."""

import re
from contextlib import suppress
from pathlib import Path

from fewlabel.core.errors import FewLabelError
from fewlabel.core.progress import notice
from fewlabel.encoders.pretrained import files
from fewlabel.encoders.pretrained.files import Sort
from fewlabel.encoders.pretrained.quiet import first_line, quietly

_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{40}")
_ANSWER_SECONDS = 10


def snapshot(name: str, sort: Sort, revision: str | None = None) -> Path:
    """Give the model's folder, which is named after its revision."""
    if not _NAME.fullmatch(name) or not (revision is None or _COMMIT.fullmatch(revision)):
        raise FewLabelError(
            f"{name} is neither a folder nor a model on the Hugging Face hub. Give a folder "
            f"that exists, a name like owner/model, or {files.OFFLINE_ENCODER[sort]}."
        )
    folder = _downloaded(name, sort, revision)
    if folder and (sort == "image" or _modules_are_known(folder)):
        return folder
    try:
        with quietly():
            return _download(name, sort, revision or "main")
    except FewLabelError:
        raise
    except Exception as error:  # The hub's client raises its HTTP library's types too.
        if folder:
            return folder
        raise FewLabelError(
            f"Cannot fetch {name} from the Hugging Face hub: {_cause(error)}. Check the name and "
            f"the network, give a model's folder, or use {files.OFFLINE_ENCODER[sort]}, which "
            "needs no download."
        ) from error


def _downloaded(name: str, sort: Sort, revision: str | None) -> Path | None:
    # The cache's layout is documented, and reading it saves importing an HTTP client.
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    with suppress(OSError, FewLabelError):
        revision = revision or (repository / "refs" / "main").read_text().strip()
        folder = repository / "snapshots" / revision
        files.check_settings(folder, name, sort)
        files.check_weights(folder, name)
        return folder
    return None


def _modules_are_known(folder: Path) -> bool:
    """A download by plain transformers leaves out the files that say how to pool."""
    return (folder / "modules.json").exists() or _no_modules_mark(folder).exists()


def _no_modules_mark(folder: Path) -> Path:
    """Where the hub's cache records that a revision has no such file."""
    return folder.parents[1] / ".no_exist" / folder.name / "modules.json"


def _download(name: str, sort: Sort, revision: str) -> Path:
    from huggingface_hub import model_info, snapshot_download

    def fetch(patterns: list[str]) -> Path:
        return Path(
            snapshot_download(
                name, revision=revision, allow_patterns=patterns, ignore_patterns=files.IGNORED
            )
        )

    # Unlike a download, this fails at once when there is no network.
    model_info(name, revision=revision, timeout=_ANSWER_SECONDS)
    folder = fetch(files.SETTINGS)
    files.check_settings(folder, name, sort)
    if not _modules_are_known(folder):
        _no_modules_mark(folder).parent.mkdir(parents=True, exist_ok=True)
        _no_modules_mark(folder).touch()
    notice(f"Downloading {name}")
    folder = fetch(files.WEIGHTS)
    files.check_weights(folder, name)
    return folder


def _cause(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return f"there is no such model, or it needs a login (HTTP {status})"
    return first_line(error)
