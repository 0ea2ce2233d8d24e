"""ViT and DINOv2 as an ONNX graph: from normalized pixels to the tokens' last states."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.encoders.pretrained.weights import Weights

if TYPE_CHECKING:
    from fewlabel.encoders.pretrained.graph import Affine, Graph

# The norm before attention, the norm before the feed-forward part, and that part's two layers.
LAYOUTS = {
    "vit": ("layernorm_before", "layernorm_after", "intermediate.dense", "output.dense"),
    "dinov2": ("norm1", "norm2", "mlp.fc1", "mlp.fc2"),
}
_PROJECTIONS = ("attention.query", "attention.key", "attention.value", "output.dense")


def supports(config: dict[str, Any], weights: Weights) -> bool:
    """Whether `build` can convert this model."""
    layout = LAYOUTS.get(config.get("model_type", ""))
    return (
        layout is not None
        and config.get("hidden_act") == "gelu"
        and isinstance(config.get("image_size"), int)
        and f"encoder.layer.0.attention.{_PROJECTIONS[0]}.weight" in weights
        and f"encoder.layer.0.{layout[2]}.weight" in weights
    )


def build(config: dict[str, Any], weights: Weights, side: int, int8: bool) -> bytes:
    """Convert the model to a serialized ONNX graph, for pictures of `side` pixels."""
    from fewlabel.encoders.pretrained.graph import Graph

    graph, epsilon = Graph(int8), config["layer_norm_eps"]
    first_norm, second_norm, up, down = LAYOUTS[config["model_type"]]
    patches = weights.affine("embeddings.patch_embeddings.projection")
    positions = weights["embeddings.position_embeddings"][0]
    x = embed(graph, patches, positions, side, weights["embeddings.cls_token"])
    shape = graph.op("Shape", x)
    x = graph.op("Flatten", x, axis=2)
    for index in range(config["num_hidden_layers"]):
        block = f"encoder.layer.{index}."
        layers = [weights.affine(f"{block}attention.{name}") for name in _PROJECTIONS]
        layers[-1] = _scaled(layers[-1], weights, f"{block}layer_scale1.lambda1")
        y = graph.norm(x, weights.affine(block + first_norm), epsilon)
        x = graph.op("Add", x, graph.attention(y, shape, layers, config["num_attention_heads"]))
        last = _scaled(weights.affine(block + down), weights, f"{block}layer_scale2.lambda1")
        y = graph.norm(x, weights.affine(block + second_norm), epsilon)
        # The first block makes a few huge activations, beside which int8 loses all others.
        y = graph.feed_forward(y, weights.affine(block + up), last, exact=index == 0)
        x = graph.op("Add", x, y)
    x = graph.norm(x, weights.affine("layernorm"), epsilon)
    return graph.serialize(graph.op("Reshape", x, shape), input_rank=4)


def embed(
    graph: "Graph",
    patches: "Affine",
    positions: np.ndarray,
    side: int,
    class_token: np.ndarray | None = None,
) -> str:
    """The input's tokens: any class token, and then the patches, at interpolated positions."""
    kernel, bias = patches
    width, patch = len(kernel), kernel.shape[-1]
    grid = positions if class_token is None else positions[1:]
    trained = round(len(grid) ** 0.5)
    grid = grid.T.reshape(1, width, trained, trained)
    resized = graph.op("Resize", grid, "", "", [1, width, *[side // patch] * 2], mode="cubic")

    x = graph.op("Conv", graph.input, kernel, bias, strides=[patch, patch])
    x = graph.op("Reshape", graph.op("Add", x, resized), [0, width, -1])
    x = graph.op("Transpose", x, perm=[0, 2, 1])
    if class_token is None:
        return x
    return graph.op("Concat", graph.for_each_row(class_token + positions[0]), x, axis=1)


def _scaled(layer: "Affine", weights: Weights, scale_name: str) -> "Affine":
    """Fold DINOv2's layer scale into the layer before it."""
    if scale_name not in weights:
        return layer
    scale = weights[scale_name]
    return layer[0] * scale[:, None], layer[1] * scale
