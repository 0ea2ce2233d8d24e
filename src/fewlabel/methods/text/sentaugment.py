"""SentAugment (Du et al., 2021): self-training on a corpus's texts that lie near the labels."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.matrices import one_hot, unit_rows
from fewlabel.core.settings import setting
from fewlabel.data import Inputs
from fewlabel.data.io.side_files import read_corpus
from fewlabel.encoders import choose_encoders
from fewlabel.methods.text.base import TextStudent
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.training import PseudoLabels, Trainer


@dataclass
class SentAugment(TextStudent):
    """SentAugment: self-training on texts retrieved from a corpus.

    The texts nearest to each class's mean embedding are pseudo-labeled by a teacher, and a student
    learns the most confident.

    References
    ----------
    Du et al. (2021). Self-training Improves Pre-training for Natural Language Understanding.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import SentAugment
    >>> model = FewLabelClassifier(SentAugment(corpus="corpus.csv"))
    >>> model.fit(texts, y)  # doctest: +SKIP
    """

    name = "sentaugment"
    suits = "Few unlabeled texts of your own, but a large corpus that holds some like them."

    corpus: Any = setting(None, "a file of texts to search", kind=str)
    neighbors: int = setting(500, "texts retrieved for each class", 1)
    share: float = setting(0.5, "share of each class's pseudo-labels that is kept", 0.001, 1)

    def check(self) -> None:
        super().check()
        if self.corpus is None:
            raise FewLabelError("sentaugment needs texts to search. Use --set corpus=PATH.")

    def precompute(self, trainer: Trainer) -> None:
        self.retrieved(trainer)

    def retrieved(self, trainer: Trainer) -> Inputs:
        """Return the corpus's texts that are nearest to the mean embedding of each class."""
        corpus = read_corpus(Path(self.corpus), trainer.inputs.schema)
        encoder = choose_encoders(trainer.inputs, trainer.labels[:0], trainer.encoders)[0]
        own, found = (encoder.encode(rows)[0].values for rows in (trainer.inputs, corpus))
        queries = unit_rows(one_hot(trainer.labels, trainer.classes).T @ own[: len(trainer.labels)])
        lengths = np.sqrt((found * found).sum(axis=1))[:, None] + 1e-12
        ranks = np.argsort(-(found @ queries.T) / lengths, axis=0, kind="stable")
        return corpus.take(np.unique(ranks[: self.neighbors]))

    def train(self, trainer: Trainer) -> TrainedNetwork:
        found, own = self.retrieved(trainer), trainer.inputs
        texts = {name: own.texts[name] + found.texts[name] for name in own.texts}
        rows = replace(own, size=len(own) + len(found), texts=texts)
        both = trainer.with_rows(rows, trainer.labels, trainer.classes)
        probs = both.predict_proba(both.train(self, "teacher"))
        order = len(own) + np.argsort(-probs[len(own) :].max(axis=1), kind="stable")
        ranked = (order[probs[order].argmax(axis=1) == c] for c in range(trainer.classes))
        kept = np.concatenate([some[: int(np.ceil(self.share * len(some)))] for some in ranked])
        return both.train(self, "student", pseudo_labels=PseudoLabels(probs, kept))
