"""Intermediate-task fine-tuning (Phang et al., 2019): on inference first, then on the labels."""

from dataclasses import dataclass

from fewlabel.core.errors import FewLabelError
from fewlabel.methods.text.base import NLIMethod, without_head
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.training import Trainer


@dataclass
class ITFT(NLIMethod):
    """Intermediate-task fine-tuning.

    A pretrained model is fine-tuned on natural language inference (NLI) pairs, and then on the
    labels.

    References
    ----------
    Phang, Févry and Bowman (2019). Sentence Encoders on STILTs: Supplementary Training on
    Intermediate Labeled-data Tasks.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import ITFT
    >>> model = FewLabelClassifier(ITFT(inference_file="nli.csv"))
    >>> model.fit(texts, y)  # doctest: +SKIP
    """

    name = "itft"
    suits = "Text pairs above all. Needs a file of inference pairs."

    def check(self) -> None:
        super().check()
        if self.inference_file is None:
            raise FewLabelError(
                "itft needs pairs to train on first. Name them with --set inference_file=PATH, or "
                "use the method transfer with a --network that has learned inference already."
            )

    def train(self, trainer: Trainer) -> TrainedNetwork:
        start = self.after_inference(trainer, self.real_pairs(), "inference")
        return trainer.train(self, self.name, weights=without_head(start))
