"""The model folder: model.json, arrays.safetensors, and any encoder that came from a folder."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from fewlabel.core import progress
from fewlabel.core.atomic import recover
from fewlabel.core.errors import FewLabelError
from fewlabel.core.outputs import folder_kind, is_vacant, output_folder
from fewlabel.core.stored import flatten, rebuild
from fewlabel.core.version import __version__
from fewlabel.encoders.pretrained.reference import ModelReference
from fewlabel.model import migrations, multilabel, seq2seq  # noqa: F401  They declare its parts.
from fewlabel.model.scorers import forest  # noqa: F401
from fewlabel.nn.networks import trained  # noqa: F401
from fewlabel.nn.networks.spec import OWN, NetworkSpec

FORMAT = 2
MODEL_FOLDER = "model"  # within a run
MANIFEST = "model.json"
_ARRAYS = "arrays.safetensors"
MODEL_FILES = (MANIFEST, _ARRAYS, "encoders/*")
_FORMAT_KEY = "fewlabel_format"
_KIND = "model"


def is_model(folder: Path) -> bool:
    """Whether a model was saved in this folder, even if it is damaged now."""
    if folder_kind(folder) == _KIND or all((folder / n).is_file() for n in (MANIFEST, _ARRAYS)):
        return True
    try:
        return _FORMAT_KEY in json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def disposable_files(folder: Path) -> tuple[str, ...]:
    """Return the weights of format 1, which have no checksums. Edited ones would not load."""
    return () if folder_kind(folder) else (_ARRAYS, "encoders/*")


def alone(model: Any) -> Any:
    """Return the model without what only a run needs: other models, and rows' fingerprints."""
    blanks = {"baseline": None, "replaced": None, "labeled_fingerprints": np.empty(0, np.uint64)}
    return replace(model, **{name: blank for name, blank in blanks.items() if hasattr(model, name)})


def save_model(model: Any, settings: dict[str, Any], folder: Path) -> str:
    """Write a model folder, in place of any earlier model. Return the checksum of its arrays.

    Parameters
    ----------
    model : Model or Seq2SeqModel
        It is saved `alone`.
    settings : dict
        The settings of its fit, as JSON can hold them.
    folder : Path
    """
    if not is_vacant(folder) and not is_model(folder):
        raise FewLabelError(
            f"{folder} exists and is not a fewlabel model, so it is left alone. Name a new folder."
        )
    if model.keeps_rows:
        progress.warn(
            "The saved model holds features of the training rows, from which they may be "
            "recovered. Share it as you would the data. An export, and a new fit of the method "
            "auto, hold none."
        )
    disposable = disposable_files(folder)
    with output_folder(folder, _KIND, MODEL_FILES, disposable, private=[MANIFEST]) as draft:
        return write_model(model, settings, draft)


def write_model(model: Any, settings: dict[str, Any], folder: Path) -> str:
    """Do the writing of `save_model`, into a folder that is new or empty."""
    folder.mkdir(exist_ok=True)
    tree, arrays = flatten(
        alone(model), lambda part: part.bundle(folder) if isinstance(part, ModelReference) else part
    )
    content = safetensors.numpy.save(arrays)
    checksum = hashlib.sha256(content).hexdigest()
    manifest = {
        _FORMAT_KEY: FORMAT,
        "fewlabel_version": __version__,
        "settings": settings,
        "arrays_sha256": checksum,
        "model": tree,
    }
    (folder / _ARRAYS).write_bytes(content)
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", "utf-8")
    return checksum


def load_model(folder: Path, network: Any = None) -> tuple[Any, dict[str, Any]]:
    """Open a model folder, or the model of a run folder. No code from it is run.

    Parameters
    ----------
    folder : Path
    network : torch.nn.Module, optional
        The user's own module, if the model was trained with one.

    Returns
    -------
    model : Model or Seq2SeqModel
    settings : dict
        As they were given to `save_model`.
    """

    def completed(part: Any) -> Any:
        if isinstance(part, NetworkSpec) and part.name == OWN:
            if network is None:
                raise FewLabelError(
                    f"The model in {folder} was trained with a torch module of your own, whose "
                    "code is never saved. Open it with fewlabel.load(folder, network=module)."
                )
            part.module = network
        return part.located(folder) if isinstance(part, ModelReference) else part

    recover(folder)
    if is_model(folder / MODEL_FOLDER) or (folder / MODEL_FOLDER / MANIFEST).exists():
        folder = folder / MODEL_FOLDER
    if not (is_model(folder) or (folder / MANIFEST).exists()):
        raise FewLabelError(
            f"There is no fewlabel model in {folder}. Name the folder that a fit was written to."
        )
    with explained(folder):
        manifest = json.loads(_read_inside(folder, MANIFEST))
        if (version := manifest[_FORMAT_KEY]) not in range(1, FORMAT + 1):
            raise FewLabelError(
                f"The model in {folder} has format {version!r}, and this fewlabel reads formats "
                f"up to {FORMAT}. Upgrade fewlabel."
            )
        content = _read_inside(folder, _ARRAYS)
        if hashlib.sha256(content).hexdigest() != manifest["arrays_sha256"]:
            raise ValueError("the arrays do not match their checksum")
        model = rebuild(manifest["model"], safetensors.numpy.load(content), completed)
        if not hasattr(model, "task"):
            raise ValueError("it holds no model")
        return model, dict(manifest["settings"])


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn whatever a damaged model makes its reader raise into one message."""
    try:
        yield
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
    if not path.is_file():  # Reading a pipe would wait forever.
        raise ValueError(f"{name} is missing")
    return path.read_bytes()
