"""Text models that classify by what they were pretrained for: filling a gap, or inference."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewlabel.core.errors import FewLabelError
from fewlabel.core.matrices import PADDING
from fewlabel.data.io.side_files import RELATIONS
from fewlabel.encoders.pretrained.files import read_settings, transformer_folder
from fewlabel.encoders.pretrained.towers import load_tower
from fewlabel.nn.networks.base import Embedded
from fewlabel.nn.networks.pretrained import PretrainedText
from fewlabel.nn.networks.spec import MASKED_MODEL, PromptSpec
from fewlabel.nn.networks.transforms import TokenTransform


def relation_outputs(folder: Path) -> dict[str, int]:
    """Return the output position of each relation in an NLI model. Empty for other models."""
    labels = read_settings(folder / "config.json").get("id2label", {})
    found = {name.lower(): int(index) for index, name in labels.items()}
    return {name: found[name] for name in RELATIONS if name in found}


class Prompted(PretrainedText):
    """A text model that classifies through a prompt, which replaces each text's last token.

    The last columns of its features are the class scores.
    """

    endings: Tensor

    def __init__(
        self, transform: TokenTransform, prompt: PromptSpec, classes: int, whole: Any = None
    ) -> None:
        super().__init__(transform, len(RELATIONS), 0.0, whole and whole.base_model)
        self.top = self.head if whole is None else _HeadOf(whole)
        self.head, self.width = _Last(classes), self.width + classes
        self.answers = prompt.answers
        rows = [torch.tensor(ending) for ending in prompt.endings]
        padded = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PADDING)
        self.register_buffer("endings", padded, persistent=False)
        self.room = self.tower.config.max_position_embeddings - 2 - padded.shape[1]
        self.kept_after = max(0, self.frame.after - 1)  # closing tokens that an ending leaves
        self.most_after = max(self.frame.after, self.kept_after + padded.shape[1])
        self.chunk_room = min(self.chunk_room, self.room - self.frame.before)

    def with_endings(
        self, texts: Embedded, numbers: Tensor, read: Callable[[Any, Tensor], Tensor]
    ) -> Tensor:
        """What `read` makes of each text with the ending of its number, which ends every chunk."""
        endings = self.embed(self.endings)[numbers]
        assert texts.lengths is not None
        assert endings.lengths is not None
        values, starts, longest = texts.values, texts.lengths - 1, endings.values.shape[1]
        if not self.reads_whole:
            values, starts = values[:, : self.room], starts.clamp(max=self.room)
        values = functional.pad(values, (0, 0, 0, longest))
        places = starts[:, None] + torch.arange(longest, device=starts.device)
        values = values.scatter(1, places[:, :, None].expand_as(endings.values), endings.values)
        ended = Embedded(values, starts + endings.lengths)
        return self.by_length(ended, read, self.kept_after + endings.lengths)


class Cloze(Prompted):
    """A masked language model whose logits for the label words are the class scores."""

    def __init__(self, transform: TokenTransform, prompt: PromptSpec, classes: int) -> None:
        try:
            whole, _ = load_tower(
                transformer_folder(transform.model.checked_folder()), "ForMaskedLM"
            )
        except ValueError as error:
            raise FewLabelError(
                f"{transform.model.name} cannot fill in a masked word, which this method needs. "
                f"Name a model that can with --network, such as {MASKED_MODEL}."
            ) from error
        super().__init__(transform, prompt, classes, whole)
        self.mask = transform.tokenizer.mask_token_id
        self.from_end = len(prompt.endings[0]) - prompt.endings[0].index(self.mask)

    def word_logits(self, states: Tensor) -> Tensor:
        """Return the masked language model's logits for the vocabulary."""
        from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions

        return self.top(BaseModelOutputWithPoolingAndCrossAttentions(states[None]))[0]

    def features(self, embedded: Embedded) -> Tensor:
        def read(output: Any, present: Tensor) -> Tensor:
            gaps = present.sum(1) - self.from_end
            words = self.word_logits(output.last_hidden_state[torch.arange(len(gaps)), gaps])
            return torch.cat([self.pooled(output, present), words[:, self.answers]], dim=1)

        return self.with_endings(embedded, self.endings.new_zeros(len(embedded)), read)


class Entailing(Prompted):
    """An NLI model that scores each class by whether the text entails a hypothesis about it.

    Its head is the model's own, or else a new one for RELATIONS.
    """

    def __init__(self, transform: TokenTransform, prompt: PromptSpec, classes: int) -> None:
        whole = None
        if prompt.kind == "own-head":
            whole, _ = load_tower(transform.model.checked_folder(), "ForSequenceClassification")
        super().__init__(transform, prompt, classes, whole)

    def judged(self, texts: Embedded, classes: Tensor) -> Tensor:
        """A vector for each text and class, which ends in the log odds of entailment."""

        def read(output: Any, present: Tensor) -> Tensor:
            pooled, (entailed,) = self.pooled(output, present), self.answers
            logits = self.top(output if isinstance(self.top, _HeadOf) else pooled).float()
            others = torch.cat([logits[:, :entailed], logits[:, entailed + 1 :]], dim=1)
            return torch.cat([pooled, (logits[:, entailed] - others.logsumexp(1))[:, None]], dim=1)

        return self.with_endings(texts, classes, read)

    def features(self, embedded: Embedded) -> Tensor:
        first = self.endings.new_zeros(len(embedded))
        each = torch.stack([self.judged(embedded, first + n) for n in range(len(self.endings))])
        return torch.cat([each[:, :, :-1].mean(0), each[:, :, -1].T], dim=1)


class _HeadOf(nn.Module):
    """A Hugging Face model's layers above its tower, which are named anew in each architecture."""

    def __init__(self, whole: Any) -> None:
        super().__init__()
        setattr(whole, whole.base_model_prefix, _Through())
        self.whole = whole

    def forward(self, tower_output: Any) -> Tensor:
        return self.whole(inputs_embeds=tower_output).logits


class _Through(nn.Module):
    def forward(self, *_: Any, inputs_embeds: Any, **__: Any) -> Any:
        return inputs_embeds


class _Last(nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def forward(self, features: Tensor) -> Tensor:
        return features[:, -self.count :]
