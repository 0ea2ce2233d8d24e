"""The files of a model: which ones count, whether they are usable, and their content hash."""

import hashlib
import json
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Literal

from fewlabel.core.errors import FewLabelError

Sort = Literal["text", "image"]

OFFLINE_ENCODER = {"text": "--encoder tfidf", "image": "--encoder pixels"}
SETTINGS = ["*.json", "*.txt", "*.model", "*.codes", "*.jinja"]
WEIGHTS = ["model.safetensors", "model-*.safetensors", "*/model.safetensors"]
# Other runtimes' exports, training checkpoints and version control.
IGNORED = ["onnx/*", "openvino/*", "coreml/*", "checkpoint-*", ".*"]

_VOCABULARIES = ["tokenizer.json", "vocab.*", "*.model"]
_WEIGHTLESS_MODULES = ("Pooling", "Normalize", "Dropout", "Router", "Asym")


def model_files(folder: Path) -> list[str]:
    """List the files that make up the model, relative to its folder."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(
        name for name in names if _matches(name, SETTINGS + WEIGHTS) and not _matches(name, IGNORED)
    )


def content_hash(folder: Path) -> str:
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
    nested = read_settings(folder / "processor_config.json").get("image_processor")
    return nested or read_settings(folder / "preprocessor_config.json")


def check_settings(folder: Path, name: str, sort: Sort) -> None:
    """Refuse a model of the wrong sort, or one that asks for code or files from elsewhere."""
    cure = f"Name a {sort} model, or use {OFFLINE_ENCODER[sort]}."
    if sort == "image":
        cure = f"Name a Hugging Face vision model, or use {OFFLINE_ENCODER[sort]}."
    names = model_files(folder)
    if "config.json" not in names and "modules.json" not in names:
        raise FewLabelError(f"{name} is not a model: it has no config.json. {cure}")
    if _reaches_outside(folder, names):
        raise FewLabelError(
            f"{name} needs code or files from outside its folder or the libraries, "
            f"which fewlabel never loads. {cure}"
        )
    if sort == "text" and not any(_matches(Path(file).name, _VOCABULARIES) for file in names):
        raise FewLabelError(f"{name} is not a text model: it has no tokenizer. {cure}")
    if sort == "image" and not image_settings(folder).keys() & {"size", "image_mean"}:
        raise FewLabelError(
            f"{name} is not an image model: it has no preprocessor_config.json for images. {cure}"
        )


def check_weights(folder: Path, name: str) -> None:
    """Refuse a model unless all of its weights are there, as safetensors."""
    listed = modules(folder) or [("Transformer", folder)]
    weighted = {path for kind, path in listed if kind not in _WEIGHTLESS_MODULES}
    weighted |= {pickled.parent for _, path in listed for pickled in path.glob("*/*_model.bin")
                 if not _matches(pickled.relative_to(folder).as_posix(), IGNORED)}  # fmt: skip
    for path in weighted:
        shards = read_settings(path / "model.safetensors.index.json").get("weight_map", {})
        for file in set(shards.values()) or {"model.safetensors"}:
            if not (_matches(file, WEIGHTS) and "/" not in file and (path / file).is_file()):
                raise FewLabelError(
                    f"{name} has no {(path.relative_to(folder) / file).as_posix()}. fewlabel reads "
                    "only safetensors weights, because other formats can run code. Save the "
                    "model again with save_pretrained(), or name another."
                )


def _reaches_outside(folder: Path, names: list[str]) -> bool:
    classes, paths = [], []
    for name in names:
        file = Path(name).name
        if file == "adapter_config.json":  # It names a base model somewhere else.
            return True
        if file == "modules.json":
            classes += [module["type"] for module in read_settings(folder / name)]
            paths += [module["path"] for module in read_settings(folder / name)]
        elif file.endswith("config.json"):
            settings = read_settings(folder / name)
            if settings.get("tokenizer_name_or_path"):
                return True
            routes = settings.get("types", {})
            classes += [*routes.values(), settings.get("activation_function") or ""]
            paths += routes
    foreign = (name for name in classes if "." in name)
    return any(
        not name.startswith(("sentence_transformers.", "torch.nn.")) for name in foreign
    ) or (any(Path(path).anchor or ".." in Path(path).parts for path in paths))


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
