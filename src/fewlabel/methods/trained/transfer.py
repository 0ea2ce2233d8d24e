"""Fine-tuning: a pretrained network gets a new output layer, and all its layers are trained."""

from dataclasses import dataclass

from fewlabel.core.errors import FewLabelError
from fewlabel.methods.trained.supervised import Supervised
from fewlabel.nn.networks.spec import OWN, PRETRAINED
from fewlabel.nn.training import Trainer


@dataclass
class Transfer(Supervised):
    """Transfer learning.

    A pretrained network gets a new output layer and is fine-tuned on the labels alone.

    References
    ----------
    Oliver et al. (2018). Realistic Evaluation of Deep Semi-Supervised Learning Algorithms.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import Transfer
    >>> model = FewLabelClassifier(Transfer(steps=100))
    >>> model.fit(texts, y)  # doctest: +SKIP
    """

    name = "transfer"
    suits = "Texts or images like those that a pretrained network has seen. Often hard to beat."
    prefers = "pretrained"

    def check_network(self, trainer: Trainer) -> None:
        super().check_network(trainer)
        spec = trainer.spec(self)
        if spec.name not in (PRETRAINED, OWN):
            raise FewLabelError(
                f"transfer fine-tunes a pretrained network, but {spec.label} starts from "
                "random weights. Name a Hugging Face text or vision model with --network, or use "
                "the method supervised."
            )
