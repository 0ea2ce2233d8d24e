"""The model folder: model.json, arrays.safetensors, and any encoder that came from a folder."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.numpy

from fewlabel import __version__
from fewlabel.core.atomic import new_folder
from fewlabel.core.errors import FewLabelError
from fewlabel.core.stored import flatten, rebuild
from fewlabel.encoders.pretrained.reference import ModelReference
from fewlabel.estimators.model import Model
from fewlabel.estimators.settings import Settings

FORMAT = 1
MODEL_FOLDER = "model"  # within a run
MANIFEST = "model.json"
_ARRAYS = "arrays.safetensors"
_FORMAT_KEY = "fewlabel_format"


def is_model(folder: Path) -> bool:
    try:
        return _FORMAT_KEY in json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def save_model(model: Model, settings: Settings, folder: Path) -> None:
    if not is_vacant(folder) and not is_model(folder):
        raise FewLabelError(
            f"{folder} exists and is not a fewlabel model, so it is left alone. Name a new folder."
        )
    with new_folder(folder, owned=(MANIFEST, _ARRAYS, "encoders")) as draft:
        tree, arrays = flatten(_with_references(model, lambda found: found.bundle(draft)))
        content = safetensors.numpy.save(arrays)
        manifest = {
            _FORMAT_KEY: FORMAT,
            "fewlabel_version": __version__,
            "settings": settings.plain(),
            "arrays_sha256": hashlib.sha256(content).hexdigest(),
            "model": tree,
        }
        (draft / _ARRAYS).write_bytes(content)
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", "utf-8")


def load_model(folder: Path) -> tuple[Model, Settings]:
    """Open a model folder, or the model of a run folder. Also gives the settings of its fit."""
    if (folder / MODEL_FOLDER / MANIFEST).exists():
        folder = folder / MODEL_FOLDER
    if not (folder / MANIFEST).exists():
        raise FewLabelError(
            f"There is no fewlabel model in {folder}. Name the folder that a fit was written to."
        )
    try:
        manifest = json.loads(_read_inside(folder, MANIFEST))
        if (version := manifest[_FORMAT_KEY]) != FORMAT:
            raise FewLabelError(
                f"The model in {folder} has format {version!r}, and this fewlabel reads format "
                f"{FORMAT}. Upgrade fewlabel."
            )
        content = _read_inside(folder, _ARRAYS)
        if hashlib.sha256(content).hexdigest() != manifest["arrays_sha256"]:
            raise ValueError("the arrays do not match their checksum")
        model = rebuild(manifest["model"], safetensors.numpy.load(content))
        settings = Settings.from_plain(manifest["settings"])
        return _with_references(model, lambda found: found.located(folder)), settings
    except FewLabelError:
        raise
    except Exception as error:
        raise FewLabelError(
            f"The model in {folder} is damaged or incomplete ({error}). Copy or fit it again."
        ) from error


def _read_inside(folder: Path, name: str) -> bytes:
    path = (folder / name).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise ValueError(f"{name} links to a file outside the folder")
    return path.read_bytes()


def _with_references(model: Model, change: Callable[[ModelReference], ModelReference]) -> Model:
    def changed(encoder: Any) -> Any:
        is_pretrained = isinstance(getattr(encoder, "model", None), ModelReference)
        return replace(encoder, model=change(encoder.model)) if is_pretrained else encoder

    return replace(model, encoders=[changed(encoder) for encoder in model.encoders])
