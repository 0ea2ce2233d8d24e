"""Hugging Face text and vision models under a new output layer."""

import torch
from torch import Tensor, nn

from fewlabel.encoders.pretrained import ImageModel, TextModel
from fewlabel.encoders.pretrained.files import pixel_scaling, transformer_folder
from fewlabel.encoders.pretrained.towers import VisionTower, load_tower
from fewlabel.networks.base import Embedded, Network
from fewlabel.networks.lstm import without_spare_padding
from fewlabel.networks.pictures import PictureNetwork

_HEAD_RATE = 30.0  # A new layer has further to go than pretrained ones.


class PretrainedText(Network):
    head_rate = _HEAD_RATE

    def __init__(self, model: TextModel, separator: int, classes: int, dropout: float) -> None:
        tower, _ = load_tower(transformer_folder(model.checked_folder()))
        tower = tower.get_encoder() if tower.config.is_encoder_decoder else tower
        super().__init__(tower.config.hidden_size, classes, dropout)
        self.tower, self.separator = tower, separator
        # Few labels reach few words, and a fixed table keeps the scale that perturbations assume.
        tower.get_input_embeddings().requires_grad_(False)
        self.norm = nn.LayerNorm(self.width, elementwise_affine=False)

    def embed(self, rows: Tensor) -> Embedded:
        rows, present = without_spare_padding(rows)
        values = self.tower.get_input_embeddings()(rows)
        types = getattr(getattr(self.tower, "embeddings", None), "token_type_embeddings", None)
        if types is not None and len(types.weight) > 1:
            # The tower adds the first text's type to every token, so a second's gets the rest.
            ends = rows == self.separator
            is_second = (ends.cumsum(1) - ends.long() > 0)[:, :, None]
            values = values + is_second * (types.weight[1] - types.weight[0])
        return Embedded(values * present[:, :, None], present.sum(1))

    def features(self, embedded: Embedded) -> Tensor:
        assert embedded.lengths is not None
        values, lengths = embedded.values, embedded.lengths[:, None]
        present = torch.arange(values.shape[1], device=values.device) < lengths
        states = self.tower(inputs_embeds=values, attention_mask=present.long()).last_hidden_state
        return self.norm((states * present[:, :, None]).sum(1) / lengths)


class PretrainedPictures(PictureNetwork):
    head_rate = _HEAD_RATE

    def __init__(self, model: ImageModel, channels: int, classes: int, dropout: float) -> None:
        folder = model.checked_folder()
        tower = VisionTower(folder)
        with torch.no_grad():
            width = tower.eval()(torch.zeros(1, channels, model.size, model.size)).shape[1]
        body = nn.Sequential(tower, nn.LayerNorm(width, elementwise_affine=False))
        super().__init__(body, channels, width, classes, dropout)
        gain, offset = (torch.from_numpy(values) for values in pixel_scaling(folder))
        self.spread.copy_(1 / (255 * gain))
        self.center.copy_(offset / (255 * gain))

    def adapt(self, rows: Tensor) -> None:
        """Pictures stay scaled as in pretraining."""
