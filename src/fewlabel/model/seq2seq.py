"""A fitted model of a text-to-text task: all that writing needs."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fewlabel.core.stored import stored
from fewlabel.core.wording import shortened
from fewlabel.data import Inputs, Schema
from fewlabel.evaluation.assessment import Basis
from fewlabel.evaluation.text_metrics import TextMetrics, assess_outputs
from fewlabel.nn.networks.decoding import Decoding
from fewlabel.nn.networks.seq2seq import Seq2Seq

_EXAMPLES, _EXAMPLE_LENGTH = 8, 400


@dataclass(frozen=True)
class Outputs:
    texts: np.ndarray
    confidence: np.ndarray
    novel: np.ndarray

    @property
    def columns(self) -> dict[str, np.ndarray]:
        confidence = self.confidence.astype(float).round(4)
        return {"prediction": self.texts, "confidence": confidence, "novel": self.novel}


@stored("writing-model")
@dataclass(frozen=True, eq=False)
class Seq2SeqModel:
    schema: Schema
    prefix: str
    decoding: Decoding
    metric: str
    writer: Seq2Seq
    baseline: Seq2Seq | None  # trained on the real pairs alone
    known_words: np.ndarray  # hashes of the words in the sources of the fit
    labeled_fingerprints: np.ndarray

    def predict(self, inputs: Inputs, writer: Seq2Seq | None = None) -> Outputs:
        sources = inputs.joined_texts()
        written = (writer or self.writer).generate(
            [self.prefix + s for s in sources], self.decoding
        )
        known = set(self.known_words.tolist())
        words = (word_hashes(source).tolist() for source in sources)
        novel = [2 * sum(word in known for word in row) < len(row) for row in words]
        return Outputs(np.array(written.texts, dtype=object), written.confidence, np.array(novel))

    def assess(
        self, inputs: Inputs, targets: np.ndarray, units: np.ndarray, basis: Basis, notes: list[str]
    ) -> TextMetrics:
        own = self.predict(inputs).texts.tolist()
        other = self.predict(inputs, self.baseline).texts.tolist() if self.baseline else None
        found = assess_outputs(self.metric, targets.tolist(), own, other, units, basis, notes)
        texts = {
            "source": inputs.joined_texts(),
            "target": targets,
            "output": own,
            "baseline": other,
        }
        examples = [
            {
                name: None if column is None else shortened(column[row], _EXAMPLE_LENGTH)
                for name, column in texts.items()
            }
            for row in np.sort(np.random.default_rng(0).permutation(len(own))[:_EXAMPLES])
        ]
        return replace(found, examples=examples)


def word_hashes(text: str) -> np.ndarray:
    """Letters of a script without spaces come in long runs, so a word counts by how it begins."""
    words = [word[:5].encode(errors="replace") for word in text.casefold().split()]
    return pd.util.hash_array(np.array(words, dtype=object), categorize=False)
