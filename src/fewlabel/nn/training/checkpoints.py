"""Checkpoints: one safetensors file for each training, named after what it depends on."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from fewlabel.core import processes, progress
from fewlabel.core.atomic import new_file
from fewlabel.core.errors import FewLabelError

Checkpoint = tuple[dict[str, Tensor], dict[str, Any]]  # tensors, and what JSON can hold


@dataclass(frozen=True)
class Checkpoints:
    """The checkpoints of one fit, one for each named stage.

    Parameters
    ----------
    folder : Path
        Where they are kept.
    fit : str
        A hash of the rows and settings, so that no other fit resumes them.
    resume : bool
        Whether to continue from them.
    """

    folder: Path
    fit: str  # a hash of the rows and settings
    resume: bool

    def announce(self) -> None:
        """Say what `resume` found, before any work is done."""
        found = {path.name.partition("-")[0] for path in self.folder.glob("*-*.safetensors")}
        if self.resume and found and self.fit not in found:
            raise FewLabelError(
                f"The checkpoints in {self.folder} are of other rows or settings. Repeat the "
                "earlier command exactly, or leave out --resume to start afresh."
            )
        if self.resume and not found:
            progress.notice("There is no checkpoint to resume, so training starts afresh.")
        if not self.resume and self.fit in found:
            progress.notice("Starting afresh. With --resume, the stopped fit would go on instead.")

    def save(self, stage: str, checkpoint: Checkpoint) -> None:
        """Write a stage's checkpoint atomically. Only the first process writes."""
        if processes.rank():
            return
        # Copies, since safetensors refuses tensors that share memory.
        tensors = {k: v.detach().cpu().contiguous().clone() for k, v in checkpoint[0].items()}
        facts = json.dumps(checkpoint[1])
        about = {"facts": facts, "sha256": _digest(tensors, facts)}
        with new_file(self._path(stage)) as draft:
            draft.write_bytes(safetensors.torch.save(tensors, about))

    def load(self, stage: str) -> Checkpoint | None:
        """Return a stage's checkpoint, or None if it is missing or damaged."""
        return processes.on_first(lambda: self._read(self._path(stage)))

    def _read(self, path: Path) -> Checkpoint | None:
        if not path.exists():
            return None
        try:
            with safetensors.safe_open(path, "pt") as file:
                about = file.metadata()
            tensors = safetensors.torch.load(path.read_bytes())
            if about["sha256"] == _digest(tensors, about["facts"]):
                return tensors, json.loads(about["facts"])
        except (safetensors.SafetensorError, KeyError, TypeError):
            pass
        progress.notice(f"The checkpoint {path} is damaged, so that training starts afresh.")
        return None

    def discard(self) -> None:
        """Delete this fit's checkpoints."""
        for path in self.folder.glob(f"{self.fit}-*.safetensors"):
            path.unlink(missing_ok=True)

    def _path(self, stage: str) -> Path:
        return self.folder / f"{self.fit}-{stage.replace(' ', '-')}.safetensors"


def _digest(tensors: dict[str, Tensor], facts: str) -> str:
    digest = hashlib.sha256(facts.encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy())
    return digest.hexdigest()
