"""The two ways to run a text model: the fast one for BERT's kin, and torch for all."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from tokenizers import Tokenizer

from fewlabel.encoders.pretrained import bert
from fewlabel.encoders.pretrained.converted import TOKENS_PER_BATCH, ConvertedModel, Forward
from fewlabel.encoders.pretrained.device import TorchModel, loading
from fewlabel.encoders.pretrained.files import read_settings
from fewlabel.encoders.pretrained.long_texts import Frame
from fewlabel.encoders.pretrained.recipe import MIXED, OWN_MODULES, Mixture, Recipe
from fewlabel.encoders.pretrained.weights import Weights

_GRAPH_VERSION = 4  # Raise this when a converted graph of the cache would no longer fit.
_FEWEST_TOKENS = 128  # in a batch that is split off: fewer would mostly wait for the weights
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

# A text that fits, or the chunks of a longer one as tokens of shape (chunks, length).
Row = str | np.ndarray


class Tokens(NamedTuple):
    """A batch of token numbers without padding."""

    ids: Any  # a sequence for each row
    is_one_text: bool = False  # The rows are its chunks, and its vector is the mean of theirs.


def _chunk_batches(rows: Sequence[Row]) -> Iterator[tuple[Sequence[int], Tokens]]:
    """Each long text's chunks are a batch of their own."""
    return (([at], Tokens(row, True)) for at, row in enumerate(rows) if not isinstance(row, str))


class OnnxText(ConvertedModel):
    """Runs BERT and its kin on ONNX Runtime, on batches of texts that lie end to end."""

    is_limited = True  # to `size` tokens at once

    def __init__(self, folder: Path, size: int, identity: tuple, recipe: Recipe) -> None:
        super().__init__((*identity, _GRAPH_VERSION))
        self._folder, self._size, self.recipe = folder, size, recipe
        self._config, self._weights = read_settings(folder / "config.json"), Weights(folder)
        self.padding_id = bert.padding_id(self._config)

    @classmethod
    def if_supported(cls, folder: Path, size: int, identity: tuple, recipe: Recipe) -> Self | None:
        if recipe.pooling == OWN_MODULES or not (folder / "tokenizer.json").is_file():
            return None
        engine = cls(folder, size, identity, recipe)
        return engine if bert.supports(engine._config, engine._weights) else None

    def changed(self, changes: dict[str, np.ndarray]) -> "OnnxText":
        engine = OnnxText(self._folder, self._size, (), self.recipe)
        engine._weights.changes = changes
        engine.start_uncached(self.precision)
        return engine

    def tokenize(self, texts: list[str]) -> list[list[int]]:
        """All tokens of each text, with the prompt and the special tokens."""
        return [each.ids for each in self.tokenizer.encode_batch_fast(self.recipe.prompted(texts))]

    def batches(self, rows: Sequence[Row]) -> Iterator[tuple[Sequence[int], Tokens]]:
        _ = self.words, self.positions  # Read here, not by several workers at once.
        yield from _chunk_batches(rows)
        texts = {position: row for position, row in enumerate(rows) if isinstance(row, str)}
        tokens = dict(zip(texts, self.tokenize(list(texts.values())), strict=True))
        for position, text in texts.items():
            if len(tokens[position]) > self._size:
                tokens[position] = self._truncated(text)
            # A tokenizer that adds no special tokens leaves an empty text with none at all.
            tokens[position] = tokens[position] or [0]
        share = sum(map(len, tokens.values())) / self.workers  # so that few texts fill all CPUs too
        enough = max(share, _FEWEST_TOKENS)
        some: list[int] = []
        total = 0
        for position in sorted(tokens, key=lambda position: -len(tokens[position])):
            if some and (total >= enough or total + len(tokens[position]) > TOKENS_PER_BATCH):
                yield some, Tokens([tokens[each] for each in some])
                some, total = [], 0
            some.append(position)
            total += len(tokens[position])
        if some:
            yield some, Tokens([tokens[each] for each in some])

    def run(self, batch: Tokens) -> np.ndarray:
        if not batch.is_one_text:
            return self._vectors(self.forward, batch.ids)
        ids, step = batch.ids, max(1, TOKENS_PER_BATCH // batch.ids.shape[1])
        parts = [
            self._vectors(self.forward, ids[at : at + step]) for at in range(0, len(ids), step)
        ]
        return np.concatenate(parts).mean(axis=0, keepdims=True)

    def build(self, int8: bool, packed: bool = True) -> bytes:
        mixed = self.recipe.pooling == MIXED
        return bert.build(self._config, self._weights, self._size, int8, mixed, packed)

    def probe(self, forward: Forward) -> np.ndarray:
        return np.concatenate([self._vectors(forward, b.ids) for _, b in self.batches(_PROBES)])

    def _vectors(self, forward: Forward, ids: Sequence[Sequence[int]]) -> np.ndarray:
        """Texts of any lengths share a pass, as a short one mostly waits for the weights."""
        groups = [np.array(list(rows)) for _, rows in groupby(ids, len)]
        embedded = np.concatenate([np.concatenate(self._embed(group)) for group in groups])
        (states,) = forward(embedded[None], groups=np.array([g.shape for g in groups], np.int64))
        parts = np.split(states, np.cumsum([group.size for group in groups[:-1]], dtype=int))
        return np.concatenate(
            [self._pool(p.reshape(*g.shape, -1)) for p, g in zip(parts, groups, strict=True)]
        )

    def _truncated(self, text: str) -> list[int]:
        tokenizer = self.tokenizer
        encoding = tokenizer.encode(self.recipe.prompted([text])[0], add_special_tokens=False)
        room = self._size - tokenizer.num_special_tokens_to_add(False)
        encoding.truncate(room, direction=self.truncation_side)
        return tokenizer.post_process(encoding).ids

    def _embed(self, ids: np.ndarray) -> np.ndarray:
        return self.words[ids] + self.positions[bert.position_ids(ids, self.padding_id)]

    def _pool(self, states: np.ndarray) -> np.ndarray:
        vectors = states[:, 0].copy() if self.recipe.pooling == "cls" else states.mean(axis=1)
        if self.recipe.normalize:
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors

    @cached_property
    def frame(self) -> Frame:
        return Frame.of(self.tokenize)

    @cached_property
    def words(self) -> np.ndarray:
        return self._weights[bert.WORD_TABLE]

    @cached_property
    def positions(self) -> np.ndarray:
        return bert.position_table(self._weights)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    @cached_property
    def truncation_side(self) -> str:
        settings = read_settings(self._folder / "tokenizer_config.json")
        return settings.get("truncation_side") or "right"


class TorchText(TorchModel):
    """Runs any sentence-transformers model or Hugging Face text encoder on torch."""

    def __init__(
        self,
        folder: Path,
        size: int,
        changes: dict[str, np.ndarray] | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        super().__init__()
        self._folder, self._size, self._changes = folder, size, changes or {}
        self.recipe = recipe or Recipe.read(folder)
        self._rows_per_batch = 128 if self.device == "cuda" else 16

    @property
    def is_limited(self) -> bool:
        """Static embeddings take a text of any length at once."""
        return callable(self.tokenizer)

    @property
    def tokenizer(self) -> Any:
        return self.model.tokenizer

    @property
    def truncation_side(self) -> str:
        return self.tokenizer.truncation_side

    def tokenize(self, texts: list[str]) -> list[list[int]]:
        """All tokens of each text, with the prompt and the special tokens."""
        return self.tokenizer(self.recipe.prompted(texts), verbose=False)["input_ids"]

    def batches(self, rows: Sequence[Row]) -> Iterator[tuple[Sequence[int], list[Row] | Tokens]]:
        yield from _chunk_batches(rows)
        order = [position for position, row in enumerate(rows) if isinstance(row, str)]
        order.sort(key=lambda position: -len(rows[position]))
        for start in range(0, len(order), self._rows_per_batch):
            some = order[start : start + self._rows_per_batch]
            yield some, [rows[position] for position in some]

    def run(self, batch: list[Row] | Tokens) -> np.ndarray:
        import torch

        model = self.model
        with self.inference():
            if isinstance(batch, Tokens):
                ids = torch.tensor(batch.ids, dtype=torch.long, device=self.device)
                parts = [self.embed(model, part) for part in ids.split(self._rows_per_batch)]
                return torch.cat(parts).float().mean(0, keepdim=True).cpu().numpy()
            options = {"prompt": self.recipe.prompt, "show_progress_bar": False}
            return np.asarray(model.encode(batch, batch_size=len(batch), **options), np.float32)

    def embed(self, model: Any, ids: Any) -> Any:
        """The vectors of unpadded rows of tokens, from this engine's model or a copy of it."""
        given = {"input_ids": ids, "attention_mask": ids.new_ones(ids.shape)}
        if self.recipe.prompt:  # Some models leave the prompt's tokens out of their pooling.
            given["prompt_length"] = self.frame.before
        return model(given)["sentence_embedding"][:, : model.truncate_dim]

    @cached_property
    def frame(self) -> Frame:
        return Frame.of(self.tokenize)

    @cached_property
    def model(self) -> Any:
        with loading() as safely:
            from sentence_transformers import SentenceTransformer

            weights = {"use_safetensors": True, "dtype": "float32"}
            model = SentenceTransformer(
                str(self._folder), device=self.device, model_kwargs=weights, **safely
            )
        model.eval()
        if hasattr(model[0], "auto_model"):
            model.max_seq_length = self._size
            for name, change in self._changes.items():
                weight = model[0].auto_model.get_parameter(name).data
                weight += weight.new_tensor(change)
            if model.tokenizer.pad_token is None:
                model.tokenizer.pad_token = model.tokenizer.eos_token
        if self.recipe.pooling == MIXED:
            model[0].auto_model.config.output_hidden_states = True
            model[0].register_forward_hook(_mix_layers)
        return model


def _mix_layers(module: Any, given: Any, features: dict[str, Any]) -> None:
    """Replace the tokens' states with the sums that a mixed pooling takes the mean of."""
    last, layers = features["token_embeddings"], features.pop("all_layer_embeddings")
    inner, most = layers[Mixture.INNER_LAYER], Mixture.OPENING_TOKENS
    mask = features["attention_mask"][..., None]
    mask = mask * (mask.cumsum(1) <= most)
    opening = (inner * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)
    added = Mixture.INNER * inner + Mixture.OPENING * opening + Mixture.FIRST * last[:, :1]
    features["token_embeddings"] = last + added
