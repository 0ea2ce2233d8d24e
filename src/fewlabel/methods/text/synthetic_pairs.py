"""STraTA's task augmentation: generates and filters natural language inference (NLI) pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.version import __version__
from fewlabel.data import Inputs, row_fingerprints
from fewlabel.data.io.side_files import RELATIONS
from fewlabel.encoders.pretrained import text_model
from fewlabel.encoders.pretrained.cache import cached_weights
from fewlabel.encoders.pretrained.device import has_bfloat16, has_gpu
from fewlabel.encoders.pretrained.engine import encode_rows
from fewlabel.encoders.pretrained.towers import load_tower
from fewlabel.encoders.pretrained.weights import digest_of
from fewlabel.nn.networks.decoding import Decoding
from fewlabel.nn.networks.prompted import relation_outputs
from fewlabel.nn.networks.seq2seq import Seq2Seq
from fewlabel.nn.networks.spec import INFERENCE_MODEL
from fewlabel.nn.networks.transforms import TokenTransform
from fewlabel.nn.training import Trainer
from fewlabel.nn.training.seq2seq import Seq2SeqTrainer, TeacherForcing

# For each relation: to write a hypothesis from a premise, and a premise from a hypothesis.
_PROMPTS = (
    ("Write a sentence that follows from this: ", "Write a sentence that implies this: "),
    ("Write a sentence that might be true, given this: ", "Write what might come before this: "),
    ("Write a sentence that says the opposite of this: ", "Write a sentence that rules out this: "),
)
_MOST_WORDS, _MOST_TOKENS = 60, 32  # of a text that is given, and of one that is written
_TEMPERATURE = 0.9


def fine_tuned(
    seq2seq: Seq2Seq, pairs: Inputs, relations: np.ndarray, steps: int, trainer: Trainer
) -> Seq2Seq:
    """Return the generator fine-tuned on real pairs, in both directions."""
    sources, targets = [], []
    for premise, hypothesis, relation in zip(*pairs.texts.values(), relations, strict=True):
        forward, backward = _PROMPTS[relation]
        sources += [forward + premise, backward + hypothesis]
        targets += [hypothesis, premise]
    objective = TeacherForcing(
        sources=sources, targets=targets, steps=steps, batch_size=16, dropout=0.1
    )
    about = digest_of({"pairs": row_fingerprints(pairs), "relations": relations})
    teaching = Seq2SeqTrainer(trainer.seed, trainer.checkpoints, trainer.curves)
    weights = cached_weights(
        (__version__, seq2seq.identity, about, steps, trainer.seed),
        lambda: teaching.train(seq2seq, objective, "generator").weights,
    )
    return replace(seq2seq, weights=weights)


def generate_pairs(seq2seq: Seq2Seq, texts: list[str], samples: int) -> tuple[Inputs, np.ndarray]:
    """Return distinct pairs and their intended relations, from `samples` tries at each.

    A fine-tuned generator writes premises as well as hypotheses.
    """
    asked = [
        (" ".join(text.split()[:_MOST_WORDS]), relation)
        for text in texts
        for relation in range(len(RELATIONS))
    ]
    found: dict[tuple[str, str], int] = {}
    for sample in range(samples):
        backward = bool(seq2seq.weights) and sample % 2 == 1
        decoding = Decoding(_MOST_TOKENS, temperature=_TEMPERATURE, seed=sample)
        prompts = [_PROMPTS[relation][backward] + text for text, relation in asked]
        title = f"Writing pairs, {sample + 1} of {samples}"
        written = seq2seq.generate(prompts, decoding, title).texts
        for (text, relation), other in zip(asked, written, strict=True):
            if other and other.casefold() != text.casefold():
                found.setdefault((other, text) if backward else (text, other), relation)
    if not found:
        raise FewLabelError("The generator wrote nothing new. Set another, or augment=false.")
    return Inputs.of_texts(*map(list, zip(*found, strict=True))), np.array(list(found.values()))


@dataclass
class NLIFilter:
    """Labels and filters generated pairs with an NLI model.

    It has the interface of a text encoder, whose vectors are the probabilities of RELATIONS, in
    order to share the encoders' cache.
    """

    transform: TokenTransform
    outputs: list[int]
    workers = 1

    @classmethod
    def named(cls, name: str) -> "NLIFilter":
        """Open a model by its name or folder, and check that it predicts RELATIONS."""
        model = text_model(name)
        outputs = relation_outputs(model.checked_folder())
        if len(outputs) < len(RELATIONS):
            raise FewLabelError(
                f"{name} does not tell {', '.join(RELATIONS)} apart. Set inference_model to one "
                f"that does, such as {INFERENCE_MODEL}."
            )
        return cls(TokenTransform(model), list(outputs.values()))

    def kept(self, pairs: Inputs, threshold: float) -> tuple[Inputs, np.ndarray]:
        """Return the pairs in which the model finds a relation at `threshold`, and those relations.

        The paper keeps a pair only for the relation that was asked for. A small generator mostly
        writes another, so that would discard most pairs, and nearly all entailments.
        """
        model, rows = self.transform.model, list(zip(*pairs.texts.values(), strict=True))
        keys = [key.tobytes() for key in row_fingerprints(pairs)]
        identity = ("judge", model.revision, model.size)
        with model.explained(model.name):
            chances = encode_rows(self, identity, rows, keys, ("a", "a"), "Judging pairs")
        kept, relations = np.flatnonzero(chances.max(axis=1) > threshold), chances.argmax(axis=1)
        counts = np.bincount(relations[kept], minlength=len(RELATIONS))
        if np.count_nonzero(counts) < 2:
            raise FewLabelError(
                f"The inference model kept {len(kept)} of {len(rows):,} written pairs, of fewer "
                "than two relations. Lower threshold, raise samples, or set another generator."
            )
        each = ", ".join(f"{n:,} {name}" for n, name in zip(counts, RELATIONS, strict=True))
        progress.notice(f"Kept {len(kept):,} of {len(rows):,} written pairs: {each}.")
        return pairs.take(kept), relations[kept]

    @property
    def device(self) -> torch.device:
        return torch.device("cuda" if has_gpu() else "cpu")

    @property
    def precision(self) -> str:
        return "bfloat16" if has_bfloat16(self.device) else "float32"

    @cached_property
    def network(self) -> Any:
        whole, _ = load_tower(self.transform.model.checked_folder(), "ForSequenceClassification")
        return whole.to(self.device, getattr(torch, self.precision)).eval()

    def batches(self, rows: list[tuple[str, str]]) -> Iterator[tuple[Sequence[int], Any]]:
        _ = self.network  # Loaded here, where the caller's random state is safe.
        order = sorted(range(len(rows)), key=lambda row: len("".join(rows[row])))
        options = {"padding": True, "truncation": True, "max_length": self.transform.model.size}
        for start in range(0, len(order), 32):
            some = order[start : start + 32]
            columns = map(list, zip(*(rows[row] for row in some), strict=True))
            yield some, self.transform.tokenizer(*columns, **options, return_tensors="pt")

    @torch.inference_mode()
    def run(self, batch: Any) -> np.ndarray:
        logits = self.network(**batch.to(self.device)).logits.float()
        return logits.softmax(1)[:, self.outputs].cpu().numpy()
