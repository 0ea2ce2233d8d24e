"""Hugging Face text and vision models under a new output layer."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from fewlabel.encoders.pretrained import ImageModel
from fewlabel.encoders.pretrained.files import transformer_folder
from fewlabel.encoders.pretrained.towers import VisionTower, load_tower
from fewlabel.nn.networks.base import Embedded, Network
from fewlabel.nn.networks.chunks import in_chunks
from fewlabel.nn.networks.lstm import without_spare_padding
from fewlabel.nn.networks.pictures import PictureNetwork
from fewlabel.nn.networks.transforms import TokenTransform

_HEAD_RATE = 30.0  # A new layer has further to go than pretrained ones.
_TOKENS_IN_A_GROUP = 300  # Fewer leave the matrix products too thin to be fast.


class PretrainedText(Network):
    """A Hugging Face text model under a new output layer."""

    is_pretrained = True
    head_rate = _HEAD_RATE

    def __init__(
        self, transform: TokenTransform, classes: int, dropout: float, tower: Any = None
    ) -> None:
        folder = transform.model.checked_folder()
        if tower is None:
            tower, _ = load_tower(transformer_folder(folder))
            tower = tower.get_encoder() if tower.config.is_encoder_decoder else tower
        super().__init__(tower.config.hidden_size, classes, dropout)
        self.tower, self.separator = tower, transform.tokenizer.sep_token_id or -1
        self.pools_first_token = transform.model.recipe_in(folder).pooling == "cls"
        # The transform of a model of format 1 cuts its texts, so none is split.
        self.reads_whole, self.frame = transform.model.whole is not None, transform.frame
        self.most_after = self.frame.after
        self.chunk_room = max(1, self.frame.room(transform.model.size))
        # Few labels reach few words, and a fixed table keeps the scale that perturbations assume.
        tower.get_input_embeddings().requires_grad_(False)
        self.norm = nn.LayerNorm(self.width, elementwise_affine=False)

    def embed(self, rows: Tensor) -> Embedded:
        rows, present = without_spare_padding(rows)
        ends = rows == self.separator
        is_second = (ends.cumsum(1) - ends.long() > 0)[:, :, None]
        values = self.tower.get_input_embeddings()(rows) + is_second * self.second_text
        return Embedded(values * present[:, :, None], present.sum(1))

    @property
    def second_text(self) -> Tensor | float:
        """The tower adds the first text's type to every token, so a second's gets the rest."""
        types = getattr(getattr(self.tower, "embeddings", None), "token_type_embeddings", None)
        return 0.0 if types is None or len(types.weight) < 2 else types.weight[1] - types.weight[0]

    def features(self, embedded: Embedded) -> Tensor:
        return self.by_length(embedded, self.pooled)

    def pooled(self, output: Any, present: Tensor) -> Tensor:
        """Pool the model's output into one vector for each row."""
        states = output.last_hidden_state
        if self.pools_first_token:
            return self.norm(states[:, 0])
        return self.norm((states * present[:, :, None]).sum(1) / present.sum(1, keepdim=True))

    def by_length(
        self,
        embedded: Embedded,
        read: Callable[[Any, Tensor], Tensor],
        after: Tensor | None = None,
    ) -> Tensor:
        """What `read` makes of each row's output and mask. A CPU takes like lengths together.

        `after` is how many last tokens of each row end every chunk of it, if not the usual ones.
        """
        assert embedded.lengths is not None
        before, room = self.frame.before, self.chunk_room
        after = torch.full_like(embedded.lengths, self.frame.after) if after is None else after
        is_exporting = torch.compiler.is_exporting()

        def run(values: Tensor, present: Tensor) -> Any:
            return self.tower(inputs_embeds=values, attention_mask=present.long())

        def of(values: Tensor, sizes: Tensor, ends: Tensor) -> Tensor:
            present = torch.arange(values.shape[1], device=values.device) < sizes[:, None]
            if self.reads_whole and (is_exporting or (sizes - before - ends).max() > room):
                size = before + room + self.most_after
                return read(in_chunks(run, values, sizes, before, ends, room, size), present)
            return read(run(values, present), present)

        if embedded.values.is_cuda or is_exporting:
            return of(embedded.values, embedded.lengths, after)
        lengths, order = embedded.lengths.sort(stable=True)
        groups = int((lengths.sum() // _TOKENS_IN_A_GROUP).clamp(1, 4))
        parts = zip(order.chunk(groups), lengths.chunk(groups), strict=True)
        results = [
            of(embedded.values[rows, : int(sizes[-1])], sizes, after[rows]) for rows, sizes in parts
        ]
        return torch.cat(results)[order.argsort()]


class PretrainedPictures(PictureNetwork):
    """A Hugging Face vision model under a new output layer."""

    head_rate = _HEAD_RATE

    def __init__(self, model: ImageModel, channels: int, classes: int, dropout: float) -> None:
        folder = model.checked_folder()
        preprocessing = model.preprocessing_in(folder)
        tower = VisionTower(folder, preprocessing.bgr)
        with torch.no_grad():
            width = tower.eval()(torch.zeros(1, channels, model.size, model.size)).shape[1]
        body = nn.Sequential(tower, nn.LayerNorm(width, elementwise_affine=False))
        super().__init__(body, channels, width, classes, dropout)
        gain, offset = (torch.from_numpy(values) for values in preprocessing.scaling())
        self.spread.copy_(1 / (255 * gain))
        self.center.copy_(offset / (255 * gain))

    def adapt(self, rows: Tensor) -> None:
        """Pictures stay scaled as in pretraining."""
