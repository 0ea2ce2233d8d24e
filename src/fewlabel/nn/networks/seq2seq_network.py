"""The torch side of `Seq2Seq`: the module that is trained, and batched generation."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewlabel.core.matrices import PADDING
from fewlabel.encoders.pretrained.cache import Weights
from fewlabel.encoders.pretrained.device import has_bfloat16, has_gpu
from fewlabel.encoders.pretrained.long_texts import announce_cut
from fewlabel.encoders.pretrained.quiet import quietly
from fewlabel.encoders.pretrained.towers import load_tower
from fewlabel.nn.networks.base import Network
from fewlabel.nn.networks.decoding import Decoding
from fewlabel.nn.networks.inference import put_weights
from fewlabel.nn.networks.transforms import TokenTransform

IGNORED = -100  # transformers' mark for a target that is padding

_TOP = 40
_SEQUENCES_AT_ONCE, _CHARACTERS_AT_ONCE = 96, 24_000


class Seq2SeqNetwork(Network):
    """The torch module of a `Seq2Seq`, whose `network` method builds it."""

    is_pretrained = True

    def __init__(
        self,
        transform: TokenTransform,
        weights: Weights,
        languages: Sequence[str],
        dropouts: dict[str, float],
    ) -> None:
        super().__init__(1, 1, 0.0)
        self.head, self.transform, self.languages = nn.Identity(), transform, languages
        with transform.model.explained(transform.model.name):
            self.model, _ = load_tower(transform.model.checked_folder(), "ForSeq2SeqLM", **dropouts)
        # A few pairs reach few words, and these tables are much of a small model.
        self.model.get_input_embeddings().requires_grad_(False)
        self.model.get_output_embeddings().requires_grad_(False)
        if languages:
            self.transform.tokenizer.src_lang, self.transform.tokenizer.tgt_lang = languages
        if weights:
            put_weights(self, weights, self.fixed())

    def tokens(self, **texts: list[str]) -> Any:
        """Tokenize `text` or `text_target`, cut to the model's length with a notice."""
        model, tokenizer = self.transform.model, self.transform.tokenizer
        if max(map(len, tokenizer(**texts, verbose=False)["input_ids"])) > model.size:
            announce_cut(
                f"Some texts have more than {model.size} tokens, and {model.label} reads only the "
                f"first {model.size}. Give a larger size after its name."
            )
        options = {"padding": True, "truncation": True, "max_length": model.size}
        return tokenizer(**texts, **options, return_tensors="pt").to(self.model.device)

    def logits(self, sources: Any, targets: Tensor) -> Tensor:
        """Return the logits of each target token given those before it."""
        given = {"input_ids": sources.input_ids, "attention_mask": sources.attention_mask}
        if shift := getattr(self.model, "prepare_decoder_input_ids_from_labels", None):
            return self.model(**given, decoder_input_ids=shift(targets), use_cache=False).logits
        return self.model(**given, labels=targets).logits  # It computes a loss in vain.


class GenerationEngine:
    """Generates texts through the interface of a text encoder, in order to share its cache.

    A row's "vector" is its confidence followed by its tokens. `build` makes the network, which
    happens only if some row is not cached.
    """

    workers = 1

    def __init__(self, build: Callable[[], Seq2SeqNetwork], decoding: Decoding) -> None:
        self.build, self.decoding = build, decoding
        self.device = torch.device("cuda" if has_gpu() else "cpu")
        halved = not decoding.is_final and has_bfloat16(self.device)
        self.precision = "bfloat16" if halved else "float32"

    @cached_property
    def network(self) -> Seq2SeqNetwork:
        """The network, in evaluation mode on the device."""
        with torch.random.fork_rng(devices=[]):
            return self.build().to(self.device, getattr(torch, self.precision)).eval()

    def batches(self, rows: list[str]) -> Iterator[tuple[Sequence[int], list[str]]]:
        """Yield the positions and texts of batches of similar length."""
        _ = self.network  # Loaded here, where the caller's random state is safe.
        order = sorted(range(len(rows)), key=lambda position: -len(rows[position]))
        while order:
            fitting = min(_SEQUENCES_AT_ONCE, _CHARACTERS_AT_ONCE // (1 + len(rows[order[0]])))
            count = max(1, fitting // self.decoding.beams)
            some, order = order[:count], order[count:]
            yield some, [rows[position] for position in some]

    @torch.inference_mode()
    def run(self, batch: list[str]) -> np.ndarray:
        """Generate for one batch. Returns shape (rows, 1 + most_tokens)."""
        from transformers import GenerationConfig

        decoding, model = self.decoding, self.network.model
        tokenizer = self.network.transform.tokenizer
        # The checkpoint's own lengths and penalties were made for another task.
        own = model.generation_config.to_dict()
        marks = {name: value for name, value in own.items() if name.endswith("token_id")}
        if self.network.languages:
            code_of = getattr(tokenizer, "get_lang_id", tokenizer.convert_tokens_to_ids)
            marks["forced_bos_token_id"] = code_of(self.network.languages[1])
        model.generation_config = GenerationConfig(**marks, bad_words_ids=own["bad_words_ids"])
        sources = self.network.tokens(text=batch)
        limits = torch.full((len(batch), 1), decoding.most_tokens, device=self.device)
        if decoding.length_ratio:
            limits = limits.minimum(decoding.length_ratio * sources.attention_mask.sum(1, True))
        with quietly():
            written = model.generate(
                input_ids=sources.input_ids,
                attention_mask=sources.attention_mask,
                max_new_tokens=int(limits.max()),
                num_beams=decoding.beams,
                logits_processor=[self._sampler(batch)] if decoding.temperature else None,
            )[:, 1:]
        ends = written == tokenizer.eos_token_id
        is_past = ends.cumsum(1) - ends.long() > 0
        is_past |= torch.arange(1, 1 + written.shape[1], device=self.device) > limits
        rows = np.full((len(batch), 1 + decoding.most_tokens), PADDING, dtype=np.float32)
        rows[:, 1 : 1 + written.shape[1]] = written.masked_fill(is_past, PADDING).cpu()
        rows[:, 0] = 0
        if decoding.is_final:
            targets = written.masked_fill(is_past, IGNORED)
            logits = self.network.logits(sources, targets).flatten(0, 1)
            losses = functional.cross_entropy(logits, targets.flatten(), reduction="none")
            rows[:, 0] = (-losses.view_as(targets).sum(1) / (~is_past).sum(1)).exp().cpu()
        return rows

    def _sampler(self, batch: list[str]) -> Callable[[Tensor, Tensor], Tensor]:
        """Gumbel noise makes the best token a sample. A text's noise is the same in any batch."""
        decoding = self.decoding
        shape = (decoding.most_tokens, _TOP)
        hashes = (int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) for text in batch)
        draws = [np.random.default_rng([decoding.seed, h]).gumbel(size=shape) for h in hashes]
        noise = torch.tensor(np.array(draws), dtype=torch.float32, device=self.device)

        def sample(so_far: Tensor, scores: Tensor) -> Tensor:
            best, tokens = scores.topk(min(_TOP, scores.shape[1]))
            noisy = best / decoding.temperature + noise[:, so_far.shape[1] - 1, : best.shape[1]]
            return torch.full_like(scores, -torch.inf).scatter(1, tokens, noisy)

        return sample
