"""BERT and its close kin as an ONNX graph: from the tokens' embeddings to their last states.

Words and positions are looked up outside the graph: the word table can be many times its size.
Texts lie end to end, or have one length, so there is no padding and no mask.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewlabel.encoders.pretrained.recipe import Mixture
from fewlabel.encoders.pretrained.weights import Weights

WORD_TABLE = "embeddings.word_embeddings.weight"
_DISTANCE_TABLE = "encoder.relative_attention_bias.weight"
_TOKEN_TYPE_TABLE = "embeddings.token_type_embeddings.weight"


@dataclass(frozen=True)
class _Layout:
    """Where an architecture keeps its layers, and what it calls its settings."""

    block: str = "encoder.layer.{}."
    projections: tuple[str, ...] = (
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
        "attention.output.dense",
    )
    attention_norm: str = "attention.output.LayerNorm"
    up: str = "intermediate.dense"
    down: str = "output.dense"
    output_norm: str = "output.LayerNorm"
    depth: str = "num_hidden_layers"
    heads: str = "num_attention_heads"
    activation: str = "hidden_act"
    positions_follow_padding: bool = False


_ROBERTA = _Layout(positions_follow_padding=True)
_LAYOUTS = {
    "bert": _Layout(),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "mpnet": replace(
        _ROBERTA,
        projections=tuple(f"attention.attn.{letter}" for letter in "qkvo"),
        attention_norm="attention.LayerNorm",
    ),
    "distilbert": _Layout(
        block="transformer.layer.{}.",
        projections=tuple(f"attention.{name}_lin" for name in ("q", "k", "v", "out")),
        attention_norm="sa_layer_norm",
        up="ffn.lin1",
        down="ffn.lin2",
        output_norm="output_layer_norm",
        depth="n_layers",
        heads="n_heads",
        activation="activation",
    ),
}


def supports(config: dict[str, Any], weights: Weights) -> bool:
    """Whether `build` can convert this model."""
    layout = _LAYOUTS.get(config.get("model_type", ""))
    return (
        layout is not None
        and config.get(layout.activation) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
        and f"{layout.block.format(0)}{layout.projections[0]}.weight" in weights
    )


def layer_prefixes(config: dict[str, Any]) -> list[str]:
    """How the names of each layer's weights begin, from the lowest."""
    layout = _LAYOUTS[config["model_type"]]
    return [layout.block.format(index) for index in range(config[layout.depth])]


def padding_id(config: dict[str, Any]) -> int | None:
    """The padding token of a model whose positions count on from that token's number."""
    layout = _LAYOUTS.get(config.get("model_type", ""))
    return config.get("pad_token_id", 1) if layout and layout.positions_follow_padding else None


def first_position(config: dict[str, Any]) -> int:
    """The position number of a text's first token."""
    padding = padding_id(config)
    return 0 if padding is None else padding + 1


def position_ids(ids: np.ndarray, padding: int | None) -> np.ndarray:
    """The position of each token. RoBERTa and MPNet do not count a spelled-out padding token."""
    if padding is None:
        return np.arange(ids.shape[1])
    counted = ids != padding
    return counted.cumsum(axis=1) * counted + padding


def position_table(weights: Weights) -> np.ndarray:
    """What is added to a word's vector at each position, in a first text."""
    positions = weights["embeddings.position_embeddings.weight"]
    return positions + weights[_TOKEN_TYPE_TABLE][0] if _TOKEN_TYPE_TABLE in weights else positions


def build(
    config: dict[str, Any],
    weights: Weights,
    most_tokens: int,
    int8: bool,
    mixed: bool = False,
    packed: bool = False,
) -> bytes:
    """Convert the model's layers to a serialized ONNX graph, for up to `most_tokens` tokens.

    It gives the last layer's states, or the sums that a `mixed` pooling takes the mean of.
    `Graph` explains `packed`.
    """
    from fewlabel.encoders.pretrained.graph import Graph

    graph, layout = Graph(int8, packed), _LAYOUTS[config["model_type"]]
    epsilon = config.get("layer_norm_eps", 1e-12)
    shape = graph.op("Shape", graph.input)

    x = graph.op("Flatten", graph.input, axis=2)
    x = graph.norm(x, weights.affine("embeddings.LayerNorm"), epsilon)

    bias = ""
    if _DISTANCE_TABLE in weights:
        table = weights[_DISTANCE_TABLE][_distance_buckets(most_tokens)].transpose(2, 0, 1)
        bias = graph.constant(table[None])

    layers = [x]
    for index in range(config[layout.depth]):
        block = layout.block.format(index)
        projections = [weights.affine(block + name) for name in layout.projections]
        x = graph.op("Add", x, graph.attention(x, shape, projections, config[layout.heads], bias))
        x = graph.norm(x, weights.affine(block + layout.attention_norm), epsilon)
        up, down = weights.affine(block + layout.up), weights.affine(block + layout.down)
        x = graph.op("Add", x, graph.feed_forward(x, up, down))
        x = graph.norm(x, weights.affine(block + layout.output_norm), epsilon)
        layers.append(x)

    if mixed:
        x = graph.within_rows(_mixture, [x, layers[Mixture.INNER_LAYER]], shape)
    return graph.serialize(graph.op("Reshape", x, shape), input_rank=3)


def _mixture(graph: Any, states: str, inner: str) -> str:
    opening = graph.op("Slice", inner, [0], [Mixture.OPENING_TOKENS], [1])
    # ReduceMean would sum in an order that depends on the number of rows and threads.
    total = graph.op("Slice", graph.op("CumSum", opening, np.int64(1), reverse=1), [0], [1], [1])
    count = graph.op("CastLike", graph.op("Shape", opening, start=1, end=2), total)
    for part, weight in (
        (inner, Mixture.INNER),
        (graph.op("Div", total, count), Mixture.OPENING),
        (graph.op("Slice", states, [0], [1], [1]), Mixture.FIRST),
    ):
        states = graph.op("Add", states, graph.op("Mul", part, np.float32(weight)))
    return states


def _distance_buckets(length: int) -> np.ndarray:
    """MPNet's 16 buckets in each direction: exact below 8 tokens, logarithmic up to 128."""
    offsets = np.arange(length) - np.arange(length)[:, None]
    distances = np.abs(offsets)
    far = 8 + (2 * np.log2(np.maximum(distances, 8) / 8)).astype(int)
    return np.where(distances < 8, distances, np.minimum(far, 15)) + 16 * (offsets > 0)
