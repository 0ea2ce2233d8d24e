"""LM-BFF (Gao et al., 2021): the model fills a gap after the text with a class's word."""

from dataclasses import dataclass, replace
from typing import Any

from fewlabel.core.errors import FewLabelError
from fewlabel.core.settings import setting
from fewlabel.core.wording import listed, quoted
from fewlabel.methods.text.base import TextMethod
from fewlabel.nn.networks.spec import NetworkSpec, PromptSpec
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.training import Trainer


@dataclass
class Prompt(TextMethod):
    """Prompt-based fine-tuning (LM-BFF, without demonstrations).

    A masked language model is fine-tuned to fill a gap after the text with the label word of its
    class.

    References
    ----------
    Gao, Fisch and Chen (2021). Making Pre-trained Language Models Better Few-shot Learners.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import Prompt
    >>> model = FewLabelClassifier(Prompt(words="bad,good"))
    >>> model.fit(texts, y)  # doctest: +SKIP
    """

    name = "prompt"
    suits = "Texts whose classes can each be said in one word."
    prefers = "masked"

    template: str = setting("It was {}.", "the prompt that follows the text; {} is the masked word")
    words: Any = setting(None, "label words, sorted by class and joined by commas", kind=str)

    def check_network(self, trainer: Trainer) -> None:
        trainer.parameters(self, self._prompted(trainer))

    def train(self, trainer: Trainer) -> TrainedNetwork:
        return trainer.train(self, self.name, self._prompted(trainer))

    def _prompted(self, trainer: Trainer) -> NetworkSpec:
        tokenizer, template = self.transform(trainer).tokenizer, str(self.template)
        if template.count("{}") != 1:
            raise FewLabelError(f"The template {quoted(template)} needs one {{}} for the gap.")
        names = [wording.partition(": ")[0] for wording in trainer.wordings]
        words = [word.strip() for word in self.words.split(",")] if self.words else names
        # Within a sentence a word follows a space, which many tokenizers make part of it.
        answers = [tokenizer.encode(f" {word}", add_special_tokens=False) for word in words]
        unfit = [
            word
            for word, tokens in zip(words, answers, strict=True)
            if len(tokens) != 1
            or tokens[0] in tokenizer.all_special_ids
            or answers.count(tokens) > 1
        ]
        if unfit or len(words) != trainer.classes:
            problem = f"{listed(unfit)} will not do" if unfit else f"there are {len(words)}"
            raise FewLabelError(
                f"prompt needs a word of its own for each of the {trainer.classes} classes that is "
                f"one token of the model, and {problem}. Give them in the classes' sorted order "
                "with --set words=bad,good."
            )
        text = " " + template.replace("{}", tokenizer.mask_token or "")
        ending = tokenizer.encode(text, add_special_tokens=False) + tokenizer.encode("")[-1:]
        prompt = PromptSpec("cloze", [ending], [tokens[0] for tokens in answers])
        return replace(trainer.spec(self), prompt=prompt)
