"""`Seq2Seq`, the stored form of a model that generates text. It needs torch only to run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fewlabel.core import processes
from fewlabel.core.errors import FewLabelError
from fewlabel.core.stored import stored
from fewlabel.core.wording import listed
from fewlabel.encoders.pretrained import text_model
from fewlabel.encoders.pretrained.cache import Weights
from fewlabel.encoders.pretrained.files import read_settings
from fewlabel.encoders.pretrained.text import encode_texts
from fewlabel.encoders.pretrained.weights import digest_of
from fewlabel.nn.networks.decoding import Decoding
from fewlabel.nn.networks.transforms import TokenTransform


class Generated(NamedTuple):
    """Generated `texts`, with the `confidence` of each.

    That is the geometric mean of its tokens' probabilities, or 0 unless the decoding is final.
    """

    texts: list[str]
    confidence: np.ndarray


@stored("writer")
@dataclass(frozen=True, eq=False)
class Seq2Seq:
    """A Hugging Face sequence-to-sequence model, possibly fine-tuned.

    Parameters
    ----------
    feed : TokenTransform
        The pretrained model and its tokenizer.
    weights : dict of str to ndarray
        The fine-tuned weights, if any.
    languages : sequence of str
        The source and target language codes of a multilingual model.
    """

    feed: TokenTransform
    weights: Weights = field(default_factory=dict)
    languages: Sequence[str] = ()

    @classmethod
    def named(cls, name: str) -> "Seq2Seq":
        """Open a model by its name or folder, and check that it can generate text."""
        writer = cls(TokenTransform(text_model(name)))
        if not writer.config.get("is_encoder_decoder"):
            raise FewLabelError(
                f"{name} is not a sequence-to-sequence model, so it cannot write text. "
                "Name one such as google/flan-t5-small."
            )
        return writer

    def between(self, source: str, target: str, settings: str) -> "Seq2Seq":
        """Return a multilingual model set to these languages. An error names the `settings`."""
        tokenizer = self.feed.tokenizer
        known = getattr(tokenizer, "lang_code_to_id", None) or tokenizer.all_special_tokens
        if source not in known or target not in known:
            codes = [code for code in known if code.startswith(("en", "de"))]
            examples = f", such as {listed(codes, 3)}" if codes else ""
            raise FewLabelError(
                f"{self.feed.model.name} is told its languages by its own codes"
                f"{examples}. Give two as {settings}."
            )
        tokenizer.src_lang, tokenizer.tgt_lang = source, target
        return replace(self, languages=(source, target))

    @cached_property
    def config(self) -> dict[str, Any]:
        """The model's config.json."""
        return read_settings(self.feed.model.checked_folder() / "config.json")

    @property
    def is_t5(self) -> bool:
        """Whether the model is of the T5 family, which takes instructions in words."""
        return "t5" in self.config["model_type"]

    @cached_property
    def identity(self) -> tuple:
        """All that decides the model's output, as a cache key."""
        model = self.feed.model
        return "writer", model.revision, model.size, digest_of(self.weights), *self.languages

    def network(self, dropout: float = 0.0) -> Any:
        """Build the torch module, a `Seq2SeqNetwork`, with this dropout rate."""
        from fewlabel.nn.networks.seq2seq_network import Seq2SeqNetwork  # imports torch

        rates = {key: dropout for key in self.config if key in ("dropout", "dropout_rate")}
        return Seq2SeqNetwork(self.feed, self.weights, self.languages, rates)

    def generate(self, prompts: list[str], decoding: Decoding, title: str = "Writing") -> Generated:
        """Generate a text for each prompt. Each is cached, so a stopped run can resume."""
        from fewlabel.nn.networks.seq2seq_network import GenerationEngine  # imports torch

        model, identity = self.feed.model, (self.identity, repr(decoding))

        def written(numbers: np.ndarray) -> np.ndarray:
            some = [prompts[number] for number in numbers]
            with model.explained(model.name):
                engine = GenerationEngine(self.network, decoding)
                return encode_texts(engine, identity, some, model.size, title)

        parts = np.array_split(np.arange(len(prompts)), processes.count())
        rows = np.vstack(list(processes.shared(written, parts)))
        tokens = [row[row >= 0].astype(int).tolist() for row in rows[:, 1:]]
        texts = [self.feed.tokenizer.decode(row, skip_special_tokens=True) for row in tokens]
        return Generated([text.strip() for text in texts], rows[:, 0])
