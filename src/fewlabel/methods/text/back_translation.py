"""Back-translation (Xie et al., 2020): a text's strong view is its round trip through a pivot."""

import re
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.settings import setting
from fewlabel.data import Inputs
from fewlabel.methods.trained.base import Regularizer
from fewlabel.nn.networks.decoding import Decoding
from fewlabel.nn.networks.seq2seq import Seq2Seq
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.networks.transforms import WORD, TextTransform
from fewlabel.nn.training import Trainer
from fewlabel.nn.training.data import pool_batches

_SENTENCE_END = re.compile(r"(?<=\w\w[.!?])\s+|(?<=\s[.!?])\s+|(?<=[\u3002\uff01\uff1f])|\n+")
_MOST_SENTENCES, _MOST_TOKENS = 12, 96  # Later sentences are beyond what a network reads.
_LENGTH_RATIO = 1.5  # A longer translation is a loop, which its whole batch would wait for.


@dataclass
class BackTranslating(Regularizer):
    """The base of methods whose strong view of a text may be its back-translation."""

    back_translate: bool = setting(False, "text: a round trip through `pivot` is the strong view")
    translator: str = setting("google-t5/t5-small", "the model that translates into the pivot")
    back_translator: str = setting("google/flan-t5-base", "the model that translates back")
    language: str = setting("English", "language of the texts, as the models name it")
    pivot: str = setting("German", "pivot language, as the models name it")
    sampling_temperature: float = setting(0.7, "temperature of the translation back", 0, 5)
    min_overlap: float = setting(0.4, "overlap with its sentence that a round trip needs", 0, 1)

    def check_network(self, trainer: Trainer) -> None:
        super().check_network(trainer)
        spec = trainer.spec(self)
        if self.back_translate and not isinstance(spec.feed, TextTransform):
            raise FewLabelError(
                f"Back-translation needs a network that reads texts, not {spec.label}. Name "
                "lstm or a Hugging Face text model with --network, or set back_translate=false."
            )

    def precompute(self, trainer: Trainer) -> None:
        self.paraphrases(trainer)

    def train(self, trainer: Trainer) -> TrainedNetwork:
        return trainer.train(self, self.name, paraphrases=self.paraphrases(trainer))

    def paraphrases(self, trainer: Trainer) -> Inputs | None:
        """Return the back-translated rows, or None. Rows that no batch reaches stay as they are."""
        if not self.back_translate:
            return None
        filled, inputs = trainer.filled(self), trainer.inputs
        batches = pool_batches(np.arange(len(inputs)), filled.unlabeled_batch_size, trainer.seed)
        steps = min(filled.steps, 1 + len(inputs) // batches.size)
        reached = np.unique([batches[step] for step in range(steps)])
        columns = {name: np.array(texts, dtype=object) for name, texts in inputs.texts.items()}
        for texts in columns.values():
            texts[reached] = self.round_trip(texts[reached].tolist())
        return replace(inputs, texts={name: texts.tolist() for name, texts in columns.items()})

    def round_trip(self, texts: list[str]) -> list[str]:
        """Translate texts to the pivot and back, by sentence, as the models were trained.

        A sentence stays as it is if its round trip has too little in common with it. Small
        translators replace some with unrelated text, and agreeing with that unlearns the classes.
        """
        split = [[s for s in _SENTENCE_END.split(t) if s.strip()][:_MOST_SENTENCES] for t in texts]
        sentences = [sentence for parts in split for sentence in parts]
        # Translators learned from edited prose, and lose track more often without a capital.
        capitalized = [sentence[0].upper() + sentence[1:] for sentence in sentences]
        there = _translate(self.translator, capitalized, self.language, self.pivot, 0.0)
        back = _translate(
            self.back_translator, there, self.pivot, self.language, self.sampling_temperature
        )
        results = (
            new if _overlap(new, old) >= self.min_overlap else old
            for new, old in zip(back, sentences, strict=True)
        )
        return [" ".join(islice(results, len(parts))) for parts in split]


def _overlap(first: str, second: str) -> float:
    """The Dice coefficient of two texts' character trigrams, whatever their case and marks."""
    spaced = (f" {' '.join(WORD.findall(text.lower()))} " for text in (first, second))
    a, b = ({text[start : start + 3] for start in range(len(text) - 2)} for text in spaced)
    return 2 * len(a & b) / max(1, len(a) + len(b))


def _translate(
    model: str, texts: list[str], source: str, target: str, temperature: float
) -> list[str]:
    """T5 is told the languages in words, a multilingual model by codes, and others know them."""
    seq2seq = Seq2Seq.named(str(model))
    if hasattr(seq2seq.feed.tokenizer, "src_lang"):
        seq2seq = seq2seq.between(source, target, "language and pivot")
    prefix = f"translate {source} to {target}: " if seq2seq.is_t5 else ""
    # No seed enters, so that all fits share the cached translations.
    decoding = Decoding(_MOST_TOKENS, temperature=temperature, length_ratio=_LENGTH_RATIO)
    return seq2seq.generate([prefix + text for text in texts], decoding, f"Into {target}").texts
