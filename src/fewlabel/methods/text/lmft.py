"""Language-model fine-tuning (Gururangan et al., 2020): masked words of all rows, then labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fewlabel.core.matrices import PADDING
from fewlabel.core.settings import setting
from fewlabel.methods.text.base import TextMethod, without_head
from fewlabel.nn.networks.spec import NetworkSpec, PromptSpec
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.training import Objective, Step, Terms, Trainer

_CHOSEN, _MASKED, _SWAPPED = 0.15, 0.8, 0.1  # BERT's shares: of the words, and of those chosen


@dataclass
class LMFT(TextMethod):
    """Language-model fine-tuning, or task-adaptive pretraining.

    A pretrained model continues masked language modeling on all rows, and is then fine-tuned on the
    labels.

    References
    ----------
    Gururangan et al. (2020). Don't Stop Pretraining: Adapt Language Models to Domains and Tasks.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import LMFT
    >>> model = FewLabelClassifier(LMFT(pretrain_steps=300))
    >>> model.fit(texts, y)  # doctest: +SKIP
    """

    name = "lmft"
    suits = "Texts of a field whose language the pretrained model has seldom seen."
    uses_pool = True
    prefers = "masked"

    pretrain_steps: int = setting(600, "steps of masked language modeling on all rows")

    def check_network(self, trainer: Trainer) -> None:
        trainer.parameters(self, self._filling_gaps(trainer))

    def train(self, trainer: Trainer) -> TrainedNetwork:
        start = {}
        if self.pretrain_steps:
            special = self.transform(trainer).tokenizer.all_special_ids
            stage = MaskedWords(**self.stage_settings(self.pretrain_steps), special=sorted(special))
            # In a fixed order and with no labels, so that a fit with more labels finds it cached.
            rows = trainer.inputs.take(np.argsort(np.array(trainer.inputs.joined_texts(), object)))
            pool = trainer.with_rows(rows, np.zeros(1, dtype=int), trainer.classes)
            start = pool.pretrain(stage, "masked words", self._filling_gaps(trainer))
        return trainer.train(self, self.name, weights=without_head(start))

    def _filling_gaps(self, trainer: Trainer) -> NetworkSpec:
        gap = self.transform(trainer).tokenizer.mask_token_id
        return replace(trainer.spec(self), prompt=PromptSpec("cloze", [[gap]], []))


@dataclass(kw_only=True)
class MaskedWords(Objective):
    """The objective of masked language modeling. Tokens in `special` are never masked."""

    special: list[int]

    def hidden(self, tokens: Tensor, mask: int, words: int) -> tuple[Tensor, Tensor]:
        """Return the corrupted tokens, and a mask of those that the network must predict."""
        choice, fate = torch.rand(2, *tokens.shape, device=tokens.device)
        are_words = (tokens != PADDING) & ~torch.isin(tokens, tokens.new_tensor(self.special))
        chosen = are_words & (choice < _CHOSEN)
        shown = torch.where(fate < _MASKED + _SWAPPED, torch.randint_like(tokens, words), tokens)
        return torch.where(chosen, shown.masked_fill(fate < _MASKED, mask), tokens), chosen

    def loss(self, step: Step) -> Terms:
        network, tokens = step.network, step.unlabeled
        shown, chosen = self.hidden(tokens, network.mask, network.tower.config.vocab_size)

        def states(output: Any, present: Tensor) -> Tensor:
            missing = tokens.shape[1] - present.shape[1]
            return functional.pad(output.last_hidden_state, (0, 0, 0, missing))

        with step.autocast():
            logits = network.word_logits(network.by_length(network.embed(shown), states)[chosen])
        errors = functional.cross_entropy(logits.float(), tokens[chosen], reduction="sum")
        return {"masked words": errors / chosen.sum().clamp(min=1)}
