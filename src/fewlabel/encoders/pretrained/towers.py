"""Hugging Face models as torch modules, for encoding and for fine-tuning."""

import inspect
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from fewlabel.core.errors import FewLabelError
from fewlabel.encoders.pretrained import vit
from fewlabel.encoders.pretrained.device import loading
from fewlabel.encoders.pretrained.files import read_settings


def load_tower(folder: Path, head: str = "", **settings: Any) -> tuple[Any, bool]:
    """Load a model, and say whether its pooling layer has trained weights.

    `head` completes the name of its AutoModel class, as in "ForMaskedLM".
    """
    with loading() as safely:
        import transformers

        options = {"use_safetensors": True, "dtype": "float32", "output_loading_info": True}
        auto = getattr(transformers, f"AutoModel{head}")
        model, report = auto.from_pretrained(folder, **options, **safely, **settings)
    # transformers fills what a checkpoint lacks with random numbers.
    missing = sorted(report["missing_keys"])
    spare = ("pooler",) if head else ("pooler", "mask", "decoder")
    if needed := [name for name in missing if not any(part in name for part in spare)]:
        raise FewLabelError(
            f"This model's checkpoint holds only part of a {type(model).__name__}: it has no "
            f"{needed[0]}. Name another model."
        )
    return model, not any("pooler" in name for name in missing)


class VisionTower(nn.Module):
    """Gives one vector for each scaled RGB picture. `bgr` is for a model that takes blue first."""

    def __init__(self, folder: Path, bgr: bool = False) -> None:
        super().__init__()
        self.bgr, config = bgr, read_settings(folder / "config.json")
        heads = config.get("architectures") or []
        if "vision_config" in config and any(h.endswith("ForImageClassification") for h in heads):
            # Such a CLIP or SigLIP has lost its text tower, and was trained past its pooling layer.
            self.model = load_tower(folder, "ForImageClassification")[0].vision_model
            has_pooler = False
        else:
            self.model, has_pooler = load_tower(folder)
        if hasattr(self.model.config, "mask_ratio"):  # A masked autoencoder hides random patches.
            self.model.config.mask_ratio = 0.0
        self.use_pooler = has_pooler and self.model.config.model_type not in vit.LAYOUTS

    def forward(self, pixels: Tensor) -> Tensor:
        run = getattr(self.model, "get_image_features", self.model.forward)
        resizable = "interpolate_pos_encoding" in inspect.signature(run).parameters
        options = {"interpolate_pos_encoding": True} if resizable else {}
        output = run(pixel_values=pixels.flip(1) if self.bgr else pixels, **options)
        pooled = output if torch.is_tensor(output) else output.get("pooler_output")
        if pooled is not None and self.use_pooler:
            return pooled.flatten(1)
        states = output.last_hidden_state
        if states.ndim == 4:
            return states.mean((2, 3))
        return torch.cat([states[:, 0], states[:, 1:].mean(1)], dim=1)
