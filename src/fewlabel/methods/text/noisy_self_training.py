"""Noisy self-training for sequence generation (He et al., 2020)."""

from dataclasses import dataclass, replace
from typing import Any

from fewlabel.core.errors import FewLabelError
from fewlabel.core.settings import setting
from fewlabel.methods.base import Method
from fewlabel.nn.augment.text import WordNoise
from fewlabel.nn.networks.decoding import Decoding
from fewlabel.nn.networks.seq2seq import Seq2Seq
from fewlabel.nn.training.seq2seq import Seq2SeqTrainer, TeacherForcing

_EPOCHS, _GUESSED_EPOCHS, _FEWEST_STEPS = 6, 3, 100


@dataclass
class NoisySelfTraining(Method):
    """Noisy self-training for text generation.

    A teacher trained on the real pairs generates targets for the unlabeled sources. A fresh student
    learns them from noised sources, and is then fine-tuned on the real pairs.

    References
    ----------
    He et al. (2020). Revisiting Self-Training for Neural Sequence Generation.

    Examples
    --------
    >>> from fewlabel import FewLabelGenerator
    >>> from fewlabel.methods import NoisySelfTraining
    >>> model = FewLabelGenerator(NoisySelfTraining(prefix="summarize: "))
    >>> model.fit(sources, y)  # doctest: +SKIP
    """

    name = "noisy-self-training"
    suits = "Translation, summaries and other text-to-text tasks. The method of --task generate."
    uses_pool = True
    task = "generate"

    prefix: str = setting("", "put before every source, such as a T5 instruction")
    language: Any = setting(None, "a multilingual model's source language code", kind=str)
    target_language: Any = setting(None, "a multilingual model's target language code", kind=str)
    steps: Any = setting(None, "training steps on the real pairs", 1, kind=int)
    guessed_steps: Any = setting(None, "a student's steps on pseudo-labels", 1, kind=int)
    rounds: int = setting(1, "number of students, each the teacher of the next; 0 for none", 0, 100)
    pool: int = setting(20_000, "most unlabeled sources to learn from", 1)
    batch_size: int = setting(32, "pairs in a step", 1, 2**16)
    learning_rate: Any = setting(None, "peak learning rate", kind=float)
    dropout: float = setting(0.1, "dropout rate on the real pairs", 0, 0.95)
    student_dropout: float = setting(0.1, "dropout rate on the teacher's outputs", 0, 0.95)
    drop: float = setting(0.2, "share of a source's words that a student does not see", 0, 0.95)
    blank: float = setting(0.2, "share of a source's words that a student sees as a blank", 0, 0.95)
    shuffle: float = setting(3.0, "a source's words are shuffled by fewer places than this")
    beams: int = setting(4, "width of the beam search", 1, 64)
    metric: Any = setting(None, "the metric; rouge suits summaries", choices=("bleu", "rouge"))
    holdout: Any = setting(None, "hold out a fifth of the targets for the verdict", kind=bool)

    def check(self) -> None:
        super().check()
        if not isinstance(self.prefix, str):
            raise FewLabelError("The setting prefix must be a text.")

    def filled(self, pairs: int, pool: int) -> "NoisySelfTraining":
        """Return a copy with the steps derived from the numbers of pairs and unlabeled sources."""
        pool = min(pool, self.pool)
        return replace(
            self,
            steps=self.steps or max(_FEWEST_STEPS, _EPOCHS * pairs // self.batch_size),
            guessed_steps=self.guessed_steps
            or max(_FEWEST_STEPS, _GUESSED_EPOCHS * pool // self.batch_size),
            pool=max(pool, 1),
            rounds=self.rounds if pool else 0,
        )

    def on_real_pairs(self, sources: list[str], targets: list[str]) -> TeacherForcing:
        """Return the objective of training on the labeled pairs."""
        shared = {name: getattr(self, name) for name in ("steps", "batch_size", "learning_rate")}
        return TeacherForcing(
            sources=sources, targets=targets, prefix=self.prefix, dropout=self.dropout, **shared
        )

    def student_of(
        self,
        teacher: Seq2Seq,
        real: TeacherForcing,
        pool: list[str],
        decoding: Decoding,
        trainer: Seq2SeqTrainer,
        name: str = "student",
    ) -> Seq2Seq:
        """Train a fresh student on the teacher's outputs for `pool`, then on real pairs."""
        prompts = [self.prefix + source for source in pool]
        pseudo_pairs = replace(
            real,
            sources=pool,
            targets=teacher.generate(prompts, decoding, "Writing for the unlabeled rows").texts,
            steps=self.guessed_steps,
            dropout=self.student_dropout,
            word_noise=WordNoise(self.drop, self.blank, self.shuffle),
        )
        student = trainer.train(replace(teacher, weights={}), pseudo_pairs, name)
        return trainer.train(student, real, f"{name} on real pairs")
