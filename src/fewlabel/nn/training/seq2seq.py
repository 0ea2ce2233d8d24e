"""Fine-tunes a sequence-to-sequence model on pairs of texts, in the one loop."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch.nn import functional

from fewlabel.encoders.pretrained.device import has_bfloat16
from fewlabel.nn.augment.base import Augmentation
from fewlabel.nn.augment.text import WordNoise
from fewlabel.nn.networks.seq2seq import Seq2Seq
from fewlabel.nn.networks.seq2seq_network import IGNORED
from fewlabel.nn.training import loop
from fewlabel.nn.training.checkpoints import Checkpoints
from fewlabel.nn.training.curves import Curve
from fewlabel.nn.training.data import TrainData
from fewlabel.nn.training.devices import isolated_rng, training_device
from fewlabel.nn.training.objective import Objective, Terms
from fewlabel.nn.training.state import TrainState
from fewlabel.nn.training.step import Step

_SMOOTHING = 0.1
_T5_RATE, _OTHER_RATE = 5e-4, 5e-5  # T5's weights are on a larger scale.
_PAIRS_IN_A_GROUP = 16
_WIDE = 256  # Narrower layers gain nothing from bfloat16.


@dataclass(kw_only=True)
class TeacherForcing(Objective):
    """The objective of a sequence-to-sequence model: cross-entropy of each target token.

    The loop's rows are only the positions of the pairs.

    Parameters
    ----------
    sources, targets : list of str
        The pairs of texts.
    prefix : str
        Put before each source.
    word_noise : WordNoise
        Applied to each source.
    """

    sources: list[str]
    targets: list[str]
    prefix: str = ""
    word_noise: WordNoise = field(default_factory=WordNoise)

    def loss(self, step: Step) -> Terms:
        network, random = step.network, np.random.default_rng(int(torch.randint(2**62, ())))
        tokenizer = network.transform.tokenizer
        mark = tokenizer.mask_token or tokenizer.unk_token or "_"
        # Pairs of like length go together, so that little is spent on padding.
        pairs = sorted(step.drawn_labeled.tolist(), key=lambda pair: len(self.targets[pair]))
        total, count = 0, 0
        for some in np.array_split(pairs, max(1, len(pairs) // _PAIRS_IN_A_GROUP)):
            noised = [self.prefix + self.word_noise(self.sources[i], mark, random) for i in some]
            wanted = network.tokens(text_target=[self.targets[i] for i in some])
            targets = wanted.input_ids.masked_fill(wanted.attention_mask == 0, IGNORED)
            with step.autocast():
                logits = network.logits(network.tokens(text=noised), targets)
            present = targets != IGNORED
            total += functional.cross_entropy(
                logits[present].float(),
                targets[present],
                reduction="sum",
                label_smoothing=_SMOOTHING,
            )
            count += present.sum()
        return {"next word": total / count}


@dataclass
class Seq2SeqTrainer:
    """Fine-tunes `Seq2Seq` models, and records their curves and the time of a step."""

    seed: int
    checkpoints: Checkpoints | None = None
    curves: list[Curve] = field(default_factory=list)
    step_seconds: float = 0.0  # of the last training

    def train(self, start: Seq2Seq, objective: TeacherForcing, name: str) -> Seq2Seq:
        """Return `start` fine-tuned on the objective's pairs. `name` must be unique in a fit."""
        device = training_device()
        use_bfloat16 = has_bfloat16(device) and start.config.get("d_model", _WIDE) >= _WIDE
        objective = replace(
            objective,
            unlabeled_batch_size=1,
            learning_rate=objective.learning_rate or (_T5_RATE if start.is_t5 else _OTHER_RATE),
            weight_decay=0.01,
            clip=1.0,
            ema=0.0,
            precision="bfloat16" if use_bfloat16 else "float32",
        )
        with isolated_rng():
            torch.manual_seed(self.seed)
            numbers = torch.arange(len(objective.sources), device=device)
            network = start.network(objective.dropout).to(device)
            data = TrainData(network, Augmentation(), numbers, numbers, classes=0)
            state = TrainState(objective, data, name, self.seed)
            self.step_seconds = loop.run(state, self.checkpoints)
        self.curves.append(state.recorder.curve)
        return replace(start, weights=state.snapshots[0])
