"""A checkpoint's tensors, read one at a time and without torch."""

import hashlib
import math
from pathlib import Path

import numpy as np
from safetensors import safe_open

# An ONNX file holds at most 2 GB, and conversion needs several copies in memory.
_MOST_BYTES = 1_500_000_000
_BYTES = {"F32": 4, "F16": 2}


class Weights:
    """Tensors by their name in the bare encoder, whatever head the checkpoint was saved with.

    With `prefixes`, only those of a part of the model. It has none if they are too many to convert.
    """

    def __init__(self, folder: Path, prefixes: tuple[str, ...] = ("",)) -> None:
        self._path = folder / "model.safetensors"
        self._stored_names: dict[str, str] = {}
        self.changes: dict[str, np.ndarray] = {}  # from fine-tuning
        if not self._path.is_file():
            return
        with safe_open(self._path, "numpy") as file:
            sizes = {
                name: math.prod(tensor.get_shape()) * _BYTES[tensor.get_dtype()]
                for name in file.keys()  # noqa: SIM118
                if name.startswith(prefixes)
                and (tensor := file.get_slice(name)).get_dtype() in _BYTES
            }
        if sum(sizes.values()) < _MOST_BYTES:
            self._stored_names = {_bare(name): name for name in sizes}

    def __contains__(self, name: str) -> bool:
        return name in self._stored_names

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise ValueError(f"its weights lack {name}")
        with safe_open(self._path, "numpy") as file:
            weight = file.get_tensor(self._stored_names[name]).astype(np.float32, copy=False)
        return weight + self.changes[name] if name in self.changes else weight

    def rows(self, name: str, indices: np.ndarray) -> np.ndarray:
        """Some rows of a table, which is not read whole."""
        with safe_open(self._path, "numpy") as file:
            table = file.get_slice(self._stored_names[name])
            return np.concatenate([table[i : i + 1] for i in indices.tolist()], dtype=np.float32)

    def affine(self, layer: str) -> tuple[np.ndarray, np.ndarray]:
        weight, bias = self[f"{layer}.weight"], f"{layer}.bias"
        return weight, self[bias] if bias in self else np.zeros(len(weight), np.float32)


def digest_of(weights: dict[str, np.ndarray]) -> str:
    """A hash of named weights."""
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(name.encode() + weights[name].tobytes())
    return digest.hexdigest()


def _bare(name: str) -> str:
    prefix, _, rest = name.partition(".")
    if prefix in ("bert", "roberta", "distilbert", "mpnet", "vit", "dinov2"):
        name = rest
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
