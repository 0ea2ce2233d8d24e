"""STraTA (Vu et al., 2021): a base model from made-up inference pairs, then broad self-training."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np

from fewlabel.core.matrices import one_hot
from fewlabel.core.settings import setting
from fewlabel.data import Inputs
from fewlabel.encoders.pretrained.cache import Weights
from fewlabel.methods.text.base import NLIMethod, TextStudent, without_head
from fewlabel.methods.text.synthetic_pairs import NLIFilter, fine_tuned, generate_pairs
from fewlabel.nn.networks.seq2seq import Seq2Seq
from fewlabel.nn.networks.spec import INFERENCE_MODEL
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.training import PseudoLabels, Trainer


@dataclass
class STraTA(NLIMethod, TextStudent):
    """STraTA: self-training with task augmentation.

    A base model is pretrained on natural language inference (NLI) pairs generated from the rows.
    Each round, a student starts from it and learns the pseudo-labels of the one before.

    References
    ----------
    Vu et al. (2021). STraTA: Self-Training with Task Augmentation for Better Few-shot Learning.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import STraTA
    >>> model = FewLabelClassifier(STraTA(rounds=2))
    >>> model.fit(texts, y)  # doctest: +SKIP
    """

    name = "strata"
    suits = "Texts or pairs with a handful of labels, when there is time for several stages."
    uses_pool = True

    unlabeled_batch_size: Any = setting(24, "pseudo-labeled rows in a step", 2, 2**16)
    augment: bool = setting(True, "generate NLI pairs from the rows, and pretrain on them")
    generator: str = setting("google/flan-t5-base", "the model that generates the pairs")
    generator_steps: int = setting(300, "the generator's steps on inference_file, if any")
    sources: int = setting(1000, "texts that pairs are generated for", 1)
    samples: int = setting(2, "pairs generated for each text and relation", 1, 1000)
    inference_model: str = setting(INFERENCE_MODEL, "the NLI model that labels the pairs")
    threshold: float = setting(0.8, "NLI confidence that keeps a pair; 0 for no model", 0, 1)
    rounds: int = setting(5, "rounds of self-training; 0 for none", 0, 100)
    top_k: Any = setting(None, "most pseudo-labeled rows to add per round", 1, kind=int)

    @property
    def needs_pool(self) -> bool:
        return bool(self.rounds or (self.augment and self.pretrain_steps))

    def baseline_weights(self, trainer: Trainer) -> Weights:
        """Pretrain the baseline on the real NLI pairs too, since they need no unlabeled rows."""
        weights = self.after_inference(trainer, self.real_pairs(), "baseline's inference")
        return without_head(weights)

    def check_network(self, trainer: Trainer) -> None:
        super().check_network(trainer)
        if self.augment and self.threshold:
            NLIFilter.named(str(self.inference_model))

    def precompute(self, trainer: Trainer) -> None:
        self.generated_pairs(trainer)

    def generated_pairs(self, trainer: Trainer) -> tuple[Inputs, np.ndarray] | None:
        """Return the NLI pairs generated from the rows, and their relations."""
        if not (self.augment and self.pretrain_steps):
            return None
        seq2seq = Seq2Seq.named(str(self.generator))
        if self.generator_steps and (real := self.real_pairs()):
            seq2seq = fine_tuned(seq2seq, *real, self.generator_steps, trainer)
        texts = {text for column in trainer.inputs.texts.values() for text in column} - {""}
        # Sampled by content, so that the cache still serves other seeds, labels and added rows.
        chosen = sorted(texts, key=lambda text: sha256(text.encode(errors="replace")).digest())
        pairs, intended = generate_pairs(seq2seq, chosen[: self.sources], self.samples)
        if self.threshold:
            return NLIFilter.named(str(self.inference_model)).kept(pairs, self.threshold)
        return pairs, intended

    def base_weights(self, trainer: Trainer) -> Weights:
        """Return the weights after pretraining on the generated and then the real NLI pairs."""
        weights = self.after_inference(trainer, self.generated_pairs(trainer), "written pairs")
        return without_head(self.after_inference(trainer, self.real_pairs(), "inference", weights))

    def train(self, trainer: Trainer) -> TrainedNetwork:
        base = self.base_weights(trainer)
        network = trainer.train(self, "teacher", weights=base)
        pool, pseudo_labels = np.arange(len(trainer.labels), len(trainer.inputs)), None
        filled = trainer.filled(self)
        reach = filled.steps * filled.unlabeled_batch_size
        for round in range(1, 1 + (self.rounds if len(pool) else 0)):
            # A student may not get through a large pool, so each gets another sample of it.
            pool = np.random.default_rng([trainer.seed, round]).permutation(pool)
            rows = pool[: None if self.top_k else reach]
            probs = np.zeros((len(trainer.inputs), trainer.classes))
            probs[rows] = trainer.predict_proba(network, rows)
            pseudo_labels = self.select(probs, rows, pseudo_labels)
            # Never from the teacher's weights, which would pass its errors on.
            name = f"student {round}"
            network = trainer.train(self, name, weights=base, pseudo_labels=pseudo_labels)
        return network

    def select(
        self, probs: np.ndarray, pool: np.ndarray, earlier: PseudoLabels | None
    ) -> PseudoLabels:
        """Pseudo-label the whole pool, or add the `top_k` most confident rows to the `earlier`."""
        targets = one_hot(probs.argmax(axis=1), probs.shape[1])
        if self.top_k is None:
            return PseudoLabels(targets, pool)
        taken = earlier.rows if earlier else pool[:0]
        if earlier:
            targets[taken] = earlier.targets[taken]
        rest = np.setdiff1d(pool, taken)
        surest = rest[np.argsort(-probs[rest].max(axis=1), kind="stable")[: self.top_k]]
        return PseudoLabels(targets, np.r_[taken, surest])
