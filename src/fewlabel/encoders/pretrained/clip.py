"""The two towers of CLIP and SigLIP as ONNX graphs, which each give one vector for a row.

SigLIP 2 at a fixed resolution is SigLIP with other weights.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fewlabel.encoders.pretrained import vit
from fewlabel.encoders.pretrained.files import read_settings
from fewlabel.encoders.pretrained.weights import Weights

if TYPE_CHECKING:
    from fewlabel.encoders.pretrained.graph import Graph

WORD_TABLE = "text_model.embeddings.token_embedding.weight"

# A config.json may leave out whatever is transformers' default.
_BASE = {"num_hidden_layers": 12, "num_attention_heads": 12}
_CLIP = _BASE | {"hidden_act": "quick_gelu", "layer_norm_eps": 1e-5}
_SIGLIP = _BASE | {"hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6}
_DEFAULTS: dict[tuple[str, str], dict[str, Any]] = {
    ("clip", "vision"): _CLIP | {"patch_size": 32},
    ("clip", "text"): _CLIP | {"num_attention_heads": 8, "max_position_embeddings": 77},
    ("siglip", "vision"): _SIGLIP | {"patch_size": 16},
    ("siglip", "text"): _SIGLIP | {"max_position_embeddings": 64},
}
_ACTIVATIONS = {"gelu": "Gelu", "gelu_pytorch_tanh": "FastGelu", "quick_gelu": "QuickGelu"}
_LAST_LAYERS = {
    ("clip", "vision"): "visual_projection.weight",
    ("clip", "text"): "text_projection.weight",
    ("siglip", "vision"): "vision_model.head.probe",
    ("siglip", "text"): "text_model.head.weight",
}
_PROJECTIONS = ("q_proj", "k_proj", "v_proj", "out_proj")


def is_picture_and_text_model(config: dict[str, Any]) -> bool:
    """Whether this is CLIP or SigLIP with both towers. A classification checkpoint has one."""
    heads = config.get("architectures") or []
    return config.get("model_type") in ("clip", "siglip") and not any(
        head.endswith("ForImageClassification") for head in heads
    )


class Tower:
    """The settings and weights of one tower of a picture-and-text model."""

    def __init__(self, folder: Path, part: Literal["vision", "text"]) -> None:
        config = read_settings(folder / "config.json")
        self._kind = config["model_type"], part
        self.is_clip = config["model_type"] == "clip"
        # Old checkpoints have the second key too, and it wins.
        stated = config.get(f"{part}_config_dict") or config.get(f"{part}_config") or {}
        self.config = _DEFAULTS[self._kind] | stated
        self.weights = Weights(folder, ("vision_", "visual_") if part == "vision" else ("text_",))

    @property
    def is_supported(self) -> bool:
        """Whether the tower can be converted."""
        has_weights = _LAST_LAYERS[self._kind] in self.weights
        return has_weights and self.config["hidden_act"] in _ACTIVATIONS


def build_vision(tower: Tower, side: int, int8: bool) -> bytes:
    """A serialized graph from normalized pixels to vectors of shape (rows, 1, width)."""
    from fewlabel.encoders.pretrained.graph import Graph

    graph, weights, epsilon = Graph(int8), tower.weights, tower.config["layer_norm_eps"]
    patches = weights.affine("vision_model.embeddings.patch_embedding")
    positions = weights["vision_model.embeddings.position_embedding.weight"]
    last_norm = weights.affine("vision_model.post_layernorm")
    if tower.is_clip:
        class_token = weights["vision_model.embeddings.class_embedding"]
        x = vit.embed(graph, patches, positions, side, class_token)
        x = graph.norm(x, weights.affine("vision_model.pre_layrnorm"), epsilon)
        x = graph.op("Gather", _encoder(graph, tower, "vision_model", x), np.int64(0), axis=1)
        x = graph.norm(x, last_norm, epsilon)
        x = graph.linear(x, weights.affine("visual_projection"), exact=True)
    else:
        x = _encoder(graph, tower, "vision_model", vit.embed(graph, patches, positions, side))
        x = _attention_pooling(graph, tower, graph.norm(x, last_norm, epsilon))
    return graph.serialize(graph.op("Unsqueeze", x, [1]), input_rank=4)


def build_text(tower: Tower, int8: bool) -> bytes:
    """A serialized graph from the words' embeddings to vectors of shape (rows, 1, width).

    The last token stands for the text. For CLIP that is the end mark, so there must be no padding.
    """
    from fewlabel.encoders.pretrained.graph import Graph

    graph, weights = Graph(int8), tower.weights
    length = graph.op("Shape", graph.input, start=1, end=2)
    positions = weights["text_model.embeddings.position_embedding.weight"]
    x = graph.op("Add", graph.input, graph.op("Slice", positions, [0], length))
    x = _encoder(graph, tower, "text_model", x, causal=tower.is_clip)
    x = graph.op("Gather", x, np.int64(-1), axis=1)
    x = graph.norm(x, weights.affine("text_model.final_layer_norm"), tower.config["layer_norm_eps"])
    head = weights.affine("text_projection" if tower.is_clip else "text_model.head")
    return graph.serialize(graph.op("Unsqueeze", graph.linear(x, head, exact=True), [1]), 3)


def _encoder(graph: "Graph", tower: Tower, name: str, x: str, causal: bool = False) -> str:
    """The transformer's layers, on states of shape (rows, tokens, width)."""
    config, weights = tower.config, tower.weights
    heads, epsilon = config["num_attention_heads"], config["layer_norm_eps"]
    shape = graph.op("Shape", x)
    x = graph.op("Flatten", x, axis=2)
    for index in range(config["num_hidden_layers"]):
        block = f"{name}.encoder.layers.{index}."
        layers = [weights.affine(f"{block}self_attn.{each}") for each in _PROJECTIONS]
        # Later blocks magnify the first one's errors: in int8 it would double those of a vector.
        exact = index == 0
        y = graph.norm(x, weights.affine(f"{block}layer_norm1"), epsilon)
        x = graph.op("Add", x, graph.attention(y, shape, layers, heads, causal=causal, exact=exact))
        y = graph.norm(x, weights.affine(f"{block}layer_norm2"), epsilon)
        x = graph.op("Add", x, _feed_forward(graph, tower, f"{block}mlp", y, exact))
    return graph.op("Reshape", x, shape)


def _feed_forward(graph: "Graph", tower: Tower, name: str, x: str, exact: bool) -> str:
    up, down = (tower.weights.affine(f"{name}.{layer}") for layer in ("fc1", "fc2"))
    return graph.feed_forward(x, up, down, exact, _ACTIVATIONS[tower.config["hidden_act"]])


def _attention_pooling(graph: "Graph", tower: Tower, states: str) -> str:
    """SigLIP's head, in which one learned query attends to all patches."""
    weights, config, head = tower.weights, tower.config, "vision_model.head"
    packed = (np.split(weights[f"{head}.attention.in_proj_{p}"], 3) for p in ("weight", "bias"))
    (query_weight, query_bias), *keys_and_values = zip(*packed, strict=True)
    query = weights[f"{head}.probe"] @ query_weight.T + query_bias
    shape, tokens = graph.op("Shape", states), graph.op("Flatten", states, axis=2)
    keys, values = (graph.op("Reshape", graph.linear(tokens, p), shape) for p in keys_and_values)
    queries = graph.for_each_row(query)
    heads = config["num_attention_heads"]
    x = graph.op("Flatten", graph.op("MultiHeadAttention", queries, keys, values, num_heads=heads))
    x = graph.linear(x, weights.affine(f"{head}.attention.out_proj"), exact=True)
    y = graph.norm(x, weights.affine(f"{head}.layernorm"), config["layer_norm_eps"])
    return graph.op("Add", x, _feed_forward(graph, tower, f"{head}.mlp", y, exact=True))
