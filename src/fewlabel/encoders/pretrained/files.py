"""The files of a model: which ones count, whether they are usable, and their content hash."""

import hashlib
import json
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Literal

from fewlabel.core.errors import FewLabelError

Sort = Literal["text", "image"]

OFFLINE_ENCODER = {"text": "--encoder tfidf", "image": "--encoder pixels"}
# By name, so that data which lies beside a model is never copied with it.
SETTINGS = [
    "*config.json",
    "*config_sentence_transformers.json",
    "*modules.json",
    "*.safetensors.index.json",
    "*tokenizer.json",
    "*tokens*.json",
    "*vocab.*",
    "*merges.txt",
    "*bpe.codes",
    "*.model",
    "*.spm",
    "*chat_template.jinja",
]
WEIGHTS = ["model.safetensors", "model-*.safetensors", "*/model.safetensors"]
# Other runtimes' exports, training checkpoints and version control.
IGNORED = ["onnx/*", "openvino/*", "coreml/*", "checkpoint-*", ".*"]

_VOCABULARIES = ["tokenizer.json", "vocab.*", "*.model"]
_IMAGE_KEYS = {"size", "image_mean", "image_processor_type"}
_TRUSTED_CODE = ("sentence_transformers.", "torch.nn.")
_WEIGHTLESS_MODULES = ("Pooling", "Normalize", "Dropout", "Router", "Asym")


def model_files(folder: Path) -> list[str]:
    """List the files that make up the model, relative to its folder."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return among(names, SETTINGS + WEIGHTS)


def among(names: Iterable[str], patterns: list[str]) -> list[str]:
    """Sort those of a model's file names that match a pattern and are not ignored."""
    return sorted(n for n in names if _matches(n, patterns) and not _matches(n, IGNORED))


def content_hash(folder: Path) -> str:
    """A hash of the model's files, which stands for the revision of a local model."""
    digest = hashlib.sha256()
    for name in model_files(folder):
        with (folder / name).open("rb") as file:
            digest.update(name.encode() + b"\0" + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def read_settings(path: Path) -> Any:
    """Parse a JSON file of a model. A missing one sets nothing."""
    if not path.is_file():
        return {}
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise FewLabelError(
            f"Cannot read {path}: {error}. Download or save the model again."
        ) from error


def modules(folder: Path) -> list[tuple[str, Path]]:
    """List the class name and folder of each sentence-transformers module, if there are any."""
    listed = read_settings(folder / "modules.json")
    return [(module["type"].rpartition(".")[2], folder / module["path"]) for module in listed]


def image_settings(folder: Path) -> dict[str, Any]:
    """The settings of the model's image processor."""
    nested = read_settings(folder / "processor_config.json").get("image_processor")
    return nested or read_settings(folder / "preprocessor_config.json")


def transformer_folder(folder: Path) -> Path:
    """The folder with the transformer itself, which may be a module's subfolder."""
    return next((path for _, path in modules(folder)), folder)


def has_tokenizer(folder: Path) -> bool:
    """Whether a vocabulary is among the model's files."""
    return any(_matches(Path(file).name, _VOCABULARIES) for file in model_files(folder))


def check_settings(folder: Path, name: str, sort: Sort) -> None:
    """Refuse a model of the wrong sort, or one that asks for code or files from elsewhere."""
    wanted = "sentence-transformers" if sort == "text" else "Hugging Face vision"
    cure = f"Name a {wanted} model, or use {OFFLINE_ENCODER[sort]}."
    if not any((folder / file).is_file() for file in ("config.json", "modules.json")):
        raise FewLabelError(f"{name} is not a model: it has no config.json. {cure}")
    names = model_files(folder)
    if _reaches_outside(folder, names):
        raise FewLabelError(
            f"{name} needs code or files from outside its folder or the libraries, "
            f"which fewlabel never loads. {cure}"
        )
    if sort == "text" and not has_tokenizer(folder):
        raise FewLabelError(f"{name} is not a text model: it has no tokenizer. {cure}")
    for kind, path in modules(folder):
        if kind == "Pooling" and not (path / "config.json").is_file():
            raise FewLabelError(
                f"{name} lacks {path.name}/config.json, which says how it pools. Download or save "
                "the model again."
            )
    if "pretrained_cfg" in read_settings(folder / "config.json"):
        raise FewLabelError(f"{name} is in timm's format, which fewlabel does not read. {cure}")
    if sort == "image" and not image_settings(folder).keys() & _IMAGE_KEYS:
        raise FewLabelError(
            f"{name} is not an image model: it has no preprocessor_config.json for images. {cure}"
        )


def check_weights(folder: Path, name: str) -> None:
    """Refuse a model unless all of its weights are there, as safetensors."""
    listed = modules(folder) or [("Transformer", folder)]
    for _, path in list(listed):
        listed += [(kind.rpartition(".")[2], path / part) for part, kind in _routes(path).items()]
    for path in (path for kind, path in listed if kind not in _WEIGHTLESS_MODULES):
        shards = read_settings(path / "model.safetensors.index.json").get("weight_map", {})
        for file in set(shards.values()) or {"model.safetensors"}:
            if not (_matches(file, WEIGHTS) and "/" not in file and (path / file).is_file()):
                raise FewLabelError(
                    f"{name} has no {(path.relative_to(folder) / file).as_posix()}. fewlabel reads "
                    "only safetensors weights, because other formats can run code. Save the "
                    "model again with save_pretrained(), or name another."
                )


def _routes(folder: Path) -> dict[str, str]:
    """The class of each part of a router module, by its subfolder."""
    settings = read_settings(folder / "router_config.json") or read_settings(folder / "config.json")
    return settings.get("types", {})


def _reaches_outside(folder: Path, names: list[str]) -> bool:
    parts = [(module["path"], module["type"]) for module in read_settings(folder / "modules.json")]
    for name in (name for name in names if name.endswith("config.json")):
        settings = read_settings(folder / name)
        if settings.get("tokenizer_name_or_path") or name.endswith("adapter_config.json"):
            return True
        parts += settings.get("types", {}).items()
        if "." in (activation := settings.get("activation_function") or ""):
            parts.append(("", activation))
    return any(
        Path(path).anchor or ".." in Path(path).parts or not kind.startswith(_TRUSTED_CODE)
        for path, kind in parts
    )


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
