"""The two ways to run a text model: the fast one for BERT's kin, and torch for all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from tokenizers import Tokenizer

from fewlabel.encoders.pretrained import bert
from fewlabel.encoders.pretrained.converted import TOKENS_PER_BATCH, ConvertedModel, Forward
from fewlabel.encoders.pretrained.device import TorchModel, loading
from fewlabel.encoders.pretrained.files import modules, read_settings
from fewlabel.encoders.pretrained.weights import Weights

_PROBES = [
    "Thanks!",
    "My card has not arrived yet. Can you tell me where it is?",
    "Shares fell 4.2% on Tuesday after the company cut its forecast for the third quarter.",
    "a slow , muddled film that wastes a fine cast",
    "The river rises in the northern hills and flows past two market towns to the sea.",
    "ERROR 503: connection to db-7 timed out (retry 3/5)",
    "Die Lieferung kam zu spät, und die Verpackung war beschädigt.",
    "Patients who took the drug for six weeks reported less pain than those given a placebo.",
]
_POOLING_FLAGS = {"pooling_mode_cls_token": "cls", "pooling_mode_mean_tokens": "mean"}


@dataclass(frozen=True)
class _Recipe:
    """What sentence-transformers does around the transformer."""

    pooling: str
    normalize: bool
    prompt: str
    lower_case: bool


class OnnxText(ConvertedModel):
    def __init__(self, folder: Path, size: int, identity: tuple, recipe: _Recipe) -> None:
        super().__init__(identity)
        self._folder, self._size, self.recipe = folder, size, recipe
        self._config, self._weights = read_settings(folder / "config.json"), Weights(folder)

    @classmethod
    def if_supported(cls, folder: Path, size: int, identity: tuple) -> Self | None:
        recipe = read_recipe(folder)
        if recipe is None or not (folder / "tokenizer.json").is_file():
            return None
        engine = cls(folder, size, identity, recipe)
        return engine if bert.supports(engine._config, engine._weights) else None

    def changed(self, changes: dict[str, np.ndarray]) -> "OnnxText":
        engine = OnnxText(self._folder, self._size, (), self.recipe)
        engine._weights.changes = changes
        engine.start_uncached(self.precision)
        return engine

    def batches(self, rows: list[str]) -> Iterator[tuple[Sequence[int], np.ndarray]]:
        texts = [self.recipe.prompt + text for text in rows]
        if self.recipe.lower_case:
            texts = [text.lower() for text in texts]
        tokens = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(texts)]
        by_length = defaultdict(list)
        for position, ids in enumerate(tokens):
            by_length[len(ids)].append(position)
        _ = self.words  # Read here, not by several workers at once.
        for length, positions in sorted(by_length.items(), reverse=True):
            step = max(1, TOKENS_PER_BATCH // max(length, 1))
            for start in range(0, len(positions), step):
                some = positions[start : start + step]
                # A tokenizer that adds no special tokens leaves an empty text with none at all.
                yield some, np.array([tokens[position] or [0] for position in some])

    def run(self, batch: np.ndarray) -> np.ndarray:
        return self._pool(self.forward(self.words[batch]))

    def build(self, int8: bool) -> bytes:
        return bert.build(self._config, self._weights, self._size, int8)

    def probe(self, forward: Forward) -> np.ndarray:
        batches = self.batches(_PROBES)
        return np.concatenate([self._pool(forward(self.words[ids])) for _, ids in batches])

    def _pool(self, states: np.ndarray) -> np.ndarray:
        vectors = states[:, 0].copy() if self.recipe.pooling == "cls" else states.mean(axis=1)
        if self.recipe.normalize:
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors

    @cached_property
    def words(self) -> np.ndarray:
        return self._weights[bert.WORD_TABLE]

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        side = read_settings(self._folder / "tokenizer_config.json").get("truncation_side")
        tokenizer.no_padding()
        tokenizer.enable_truncation(self._size, direction=side or "right")
        return tokenizer


def read_recipe(folder: Path) -> _Recipe | None:
    """Give None for a model that does more than a recipe can say."""
    listed = modules(folder)
    if not listed:
        return _Recipe("mean", normalize=False, prompt="", lower_case=False)
    kinds = [kind for kind, _ in listed]
    if kinds[:2] != ["Transformer", "Pooling"] or kinds[2:] not in ([], ["Normalize"]):
        return None
    overall = read_settings(folder / "config_sentence_transformers.json")
    transformer = read_settings(folder / "sentence_bert_config.json")
    pooling = read_settings(listed[1][1] / "config.json")
    flags = [key for key, on in pooling.items() if key.startswith("pooling_mode_") and on]
    mode = pooling.get("pooling_mode") or (len(flags) == 1 and _POOLING_FLAGS.get(flags[0]))
    prompt = (overall.get("prompts") or {}).get(overall.get("default_prompt_name")) or ""
    if (
        listed[0][1] != folder
        or mode not in ("cls", "mean")
        or (prompt and not pooling.get("include_prompt", True))
        or overall.get("truncate_dim")
    ):
        return None
    return _Recipe(mode, "Normalize" in kinds, prompt, bool(transformer.get("do_lower_case")))


class TorchText(TorchModel):
    def __init__(
        self, folder: Path, size: int, changes: dict[str, np.ndarray] | None = None
    ) -> None:
        super().__init__()
        self._folder, self._size, self._changes = folder, size, changes or {}

    def batches(self, rows: list[str]) -> Iterator[tuple[Sequence[int], list[str]]]:
        order = sorted(range(len(rows)), key=lambda position: -len(rows[position]))
        step = 128 if self.device == "cuda" else 16
        for start in range(0, len(order), step):
            some = order[start : start + step]
            yield some, [rows[position] for position in some]

    def run(self, batch: list[str]) -> np.ndarray:
        model = self.model
        with self.inference():
            vectors = model.encode(batch, batch_size=len(batch), show_progress_bar=False)
        return np.asarray(vectors, np.float32)

    @cached_property
    def model(self) -> Any:
        with loading() as safely:
            from sentence_transformers import SentenceTransformer

            weights = {"use_safetensors": True, "dtype": "float32"}
            model = SentenceTransformer(
                str(self._folder), device=self.device, model_kwargs=weights, **safely
            )
        if hasattr(model[0], "auto_model"):
            model.max_seq_length = self._size
            for name, change in self._changes.items():
                weight = model[0].auto_model.get_parameter(name).data
                weight += weight.new_tensor(change)
            if model.tokenizer.pad_token is None:
                model.tokenizer.pad_token = model.tokenizer.eos_token
        return model
