"""EFL (Wang et al., 2021): does the text entail a sentence that describes the class?"""

from dataclasses import dataclass, replace

import torch
from torch.nn import functional

from fewlabel.core.errors import FewLabelError
from fewlabel.core.settings import setting
from fewlabel.data.io.side_files import RELATIONS
from fewlabel.methods.text.base import NLIMethod
from fewlabel.nn.networks.base import Embedded
from fewlabel.nn.networks.prompted import relation_outputs
from fewlabel.nn.networks.spec import INFERENCE_MODEL, NetworkSpec, PromptSpec
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.training import Step, Terms, Trainer

_MOST_HYPOTHESIS_TOKENS = 64


@dataclass
class Entailment(NLIMethod):
    """Classification as textual entailment (EFL).

    A natural language inference model is fine-tuned to judge whether a text entails a sentence
    about each class.

    References
    ----------
    Wang et al. (2021). Entailment as Few-Shot Learner.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import Entailment
    >>> model = FewLabelClassifier(Entailment(template="It is about {}."))
    >>> model.fit(texts, y)  # doctest: +SKIP
    """

    name = "entailment"
    suits = "Texts with a few classes that a sentence can describe. Each class costs a pass."
    prefers = "inference"

    template: str = setting("This is {}.", "the sentence for a class; {} is its wording")
    negatives: int = setting(3, "other classes that a labeled row is shown with", 1)

    def check_network(self, trainer: Trainer) -> None:
        super().check_network(trainer)
        self._prompted(trainer)

    def train(self, trainer: Trainer) -> TrainedNetwork:
        weights = self.after_inference(trainer, self.real_pairs(), "inference")
        start = {f"top.{k[5:]}" if k.startswith("head.") else k: v for k, v in weights.items()}
        return trainer.train(self, self.name, self._prompted(trainer), weights=start)

    def loss(self, step: Step) -> Terms:
        view, classes = step.labeled_view(), step.data.classes
        count = min(self.negatives, classes - 1)
        others = torch.rand(len(view), classes - 1, device=step.labels.device).argsort(1) + 1
        asked = (step.labels + functional.pad(others[:, :count], (1, 0)).T) % classes
        with step.autocast():
            judged = step.network.judged(Embedded.joined([view] * len(asked)), asked.flatten())
        odds = judged[:, -1].float().view_as(asked)
        return {
            "entailed": functional.softplus(-odds[0]).mean(),
            "not entailed": functional.softplus(odds[1:]).mean(),
        }

    def _prompted(self, trainer: Trainer) -> NetworkSpec:
        transform, template = self.transform(trainer), str(self.template)
        if "{}" not in template or not all(trainer.wordings):
            raise FewLabelError(
                "entailment needs {} in its template, and each class in words. Describe those "
                "that have only a code with --classes."
            )
        kind, entailed = "new-head", RELATIONS.index("entailment")
        if not (self.inference_file and self.pretrain_steps):
            kind, outputs = "own-head", relation_outputs(transform.model.checked_folder())
            if "entailment" not in outputs:
                raise FewLabelError(
                    f"{transform.model.name} has not learned inference. Name pairs for it to "
                    "learn from with --set inference_file=PATH, or a --network such as "
                    f"{INFERENCE_MODEL}."
                )
            entailed = outputs["entailment"]
        # What the tokenizer puts after a first text, from that text's last token on.
        skipped = len(transform.tokenizer.encode("a")) - 1
        cut = {"truncation": "only_second", "max_length": _MOST_HYPOTHESIS_TOKENS}
        sentences = (template.replace("{}", wording) for wording in trainer.wordings)
        endings = [transform.tokenizer("a", s, **cut)["input_ids"][skipped:] for s in sentences]
        return replace(trainer.spec(self), prompt=PromptSpec(kind, endings, [entailed]))
