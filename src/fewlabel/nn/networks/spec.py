"""`NetworkSpec`, and how a network's name and the training rows lead to one."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.stored import stored
from fewlabel.data import Inputs
from fewlabel.data.io.images import open_image
from fewlabel.encoders import choose_encoders, pretrained
from fewlabel.encoders.pretrained import ImageModel, TextModel, WholeText
from fewlabel.encoders.pretrained.device import has_gpu
from fewlabel.encoders.pretrained.files import read_settings
from fewlabel.nn.networks.transforms import (
    ColumnTransform,
    ImageTransform,
    InputTransform,
    TokenTransform,
    VectorTransform,
    WordTransform,
)

Preference = Literal["usual", "pretrained", "small", "masked", "inference"]

OWN, PRETRAINED, WIDE = "own", "pretrained", "convnet-wide"
MASKED_MODEL = "distilbert/distilbert-base-uncased:128"
INFERENCE_MODEL = "cross-encoder/nli-MiniLM2-L6-H768:128"
NAMES = (
    "mlp, head, convnet-small, convnet-wide, convnet-13, wrn-D-W, efficientnet-b0 to -b7 or -l2, "
    "lstm"
)
# Width, depth and pixels a side.
EFFICIENTNETS = {
    "b0": (1.0, 1.0, 224),
    "b1": (1.0, 1.1, 240),
    "b2": (1.1, 1.2, 260),
    "b3": (1.2, 1.4, 300),
    "b4": (1.4, 1.8, 380),
    "b5": (1.6, 2.2, 456),
    "b6": (1.8, 2.6, 528),
    "b7": (2.0, 3.1, 600),
    "l2": (4.3, 5.3, 800),
}

_BUILT_IN = re.compile(
    r"head|mlp(-\d-[1-9]\d{0,3})?|lstm(-[1-9]\d{0,3}-[1-9]\d{0,3})?|convnet-(small|wide|13)"
    rf"|wrn-(?P<depth>\d\d)-([1-9]|1\d)|efficientnet-({'|'.join(EFFICIENTNETS)})",
    re.ASCII,
)
_FAMILIES = ("head", "mlp", "lstm", "convnet", "wrn", "efficientnet")
USUAL_SIDE, _SMALLEST_SIDE, _LARGEST_SIDE = 32, 12, 1024
_MOST_WHITENED = 40
_MOST_WORDS = 2000
_PICTURES_LOOKED_AT = 100


@stored("prompt")
@dataclass(frozen=True, eq=False)
class PromptSpec:
    """The prompt by which a text model classifies with a pretrained head, not a new layer.

    Parameters
    ----------
    kind : str
        "cloze", or for entailment "own-head" or "new-head".
    endings : list of list of int
        Tokens to append: one ending with a gap, or a hypothesis for each class.
    answers : list of int
        Each class's label word, or the output that means entailment.
    """

    kind: str
    endings: list[list[int]]
    answers: list[int]


@stored("blueprint")
@dataclass(eq=False)
class NetworkSpec:
    """All that is needed to build a network, except its trained weights.

    Parameters
    ----------
    name : str
        A built-in network, or OWN or PRETRAINED.
    feed : InputTransform
        Turns rows into the network's input. The name is part of the model format.
    classes : int
        The number of logits.
    whitened : bool
        Whether pictures get ZCA whitening.
    image_model : ImageModel, optional
        The pretrained vision model.
    prompt : PromptSpec, optional
        The prompt of a text model.
    zca : str
        The kind of `Whitening`.

    Attributes
    ----------
    module : torch.nn.Module or None
        The user's own network, which is code and is never stored.
    """

    name: str
    feed: InputTransform
    classes: int
    whitened: bool = False
    image_model: ImageModel | None = None
    prompt: PromptSpec | None = None
    zca: str = "damped"
    module: Any = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.name not in (OWN, PRETRAINED):
            _check_built_in(self.name)

    @property
    def family(self) -> str:
        """The name without its sizes, such as "wrn"."""
        return self.name.partition("-")[0]

    @property
    def label(self) -> str:
        """The network as messages and reports name it."""
        if model := self.image_model or getattr(self.feed, "model", None):
            return model.label
        return "your own network" if self.name == OWN else self.name


def is_built_in(network: Any) -> bool:
    """Return whether `network` names a built-in network.

    A name that only begins like one counts too, so that a typo is not looked for on the hub.
    """
    return (
        isinstance(network, str)
        and re.split("[-:]", network)[0] in _FAMILIES
        and "/" not in network
        and (bool(_BUILT_IN.fullmatch(network)) or not Path(network).is_dir())
    )


def default_network(inputs: Inputs, encoders: Sequence[str], prefers: Preference) -> str:
    """Return the network to train if the user names none.

    A pretrained model among `encoders` is taken, unless the method `prefers` a small network.
    """
    named = [name for name in encoders if name not in ("tfidf", "pixels", "embeddings")]
    if _is_only(inputs, "images"):
        if prefers == "small" or not (named or prefers == "pretrained"):
            return WIDE if has_gpu() and prefers != "small" else "convnet-small"
        return named[0] if named else pretrained.DEFAULT_IMAGE_MODEL
    if _is_only(inputs, "texts") and (named or not encoders):
        if prefers == "small":
            return "lstm"
        texts = [text for column in inputs.texts.values() for text in column]
        special = {"masked": MASKED_MODEL, "inference": INFERENCE_MODEL}.get(prefers)
        return named[0] if named else special or pretrained.default_text_model(texts)
    return "mlp"


def make_spec(
    network: Any,
    inputs: Inputs,
    labeled: int,
    classes: int,
    encoders: Sequence[str] = (),
    seed: int = 0,
    zca: str | None = None,
    vocabulary: int = 1000,
) -> NetworkSpec:
    """Choose a network's spec, and fit its input transform to the training rows.

    Parameters
    ----------
    network : str, path, TextModel or torch.nn.Module
        What the user named.
    inputs : Inputs
        The training rows, the labeled ones first.
    labeled : int
        How many are labeled. They alone decide the size of pictures, as for the baseline.
    classes : int
        The number of classes.
    encoders, seed
        For a network on frozen features.
    zca : str, optional
        The kind of `Whitening` that pictures get, if any.
    vocabulary : int
        How many words an LSTM knows.
    """

    def vectors(rows: Inputs) -> VectorTransform:
        return VectorTransform.fit(rows, choose_encoders(rows, np.arange(labeled), encoders), seed)

    if isinstance(network, TextModel):
        spec = NetworkSpec(PRETRAINED, TokenTransform(network), classes)
    elif not isinstance(network, str | os.PathLike):
        transform: InputTransform
        if _is_only(inputs, "images"):
            first = next((m.in_channels for m in network.modules() if hasattr(m, "in_channels")), 0)
            transform = _as_they_are(inputs, labeled)
            transform = replace(transform, channels=first) if first in (1, 3) else transform
        elif ColumnTransform.suits(inputs):
            transform = ColumnTransform.fit(inputs)
        else:  # The module's width is fixed, so it must not depend on the pool.
            transform = vectors(inputs.take(np.arange(labeled)))
        spec = NetworkSpec(OWN, transform, classes)
        spec.module = network
    elif not is_built_in(network):
        spec = _pretrained(os.fspath(network), inputs, labeled, classes)
    else:
        name, _, size = str(network).partition(":")
        _check_built_in(name)
        if name.startswith(("mlp", "head")):
            if size:
                raise FewLabelError(f"The network {name} takes no size. Leave out :{size}.")
            spec = NetworkSpec(name, vectors(inputs), classes)
        elif name.startswith("lstm"):
            _require(name, inputs, "texts")
            length = _size(name, size, 2, _MOST_WORDS)
            whole = WholeText.fit(inputs, np.arange(labeled))
            spec = NetworkSpec(name, WordTransform.fit(inputs, length, vocabulary, whole), classes)
        else:
            _require(name, inputs, "images")
            images = _resized(name, size, _as_they_are(inputs, labeled))
            spec = NetworkSpec(name, images, classes)
            if zca and images.width <= _MOST_WHITENED:
                spec = replace(spec, whitened=True, zca=zca)
    if zca and not spec.whitened:
        raise FewLabelError(
            f"Whitening is for built-in networks on pictures of up to {_MOST_WHITENED} pixels a "
            "side. Set whiten=false."
        )
    return spec


def _check_built_in(name: str) -> None:
    if not (match := _BUILT_IN.fullmatch(name)):
        raise FewLabelError(
            f"There is no network {name!r}. Choose from {NAMES}, or a Hugging Face model."
        )
    if match["depth"] and (int(match["depth"]) % 6 != 4 or int(match["depth"]) < 10):
        raise FewLabelError(f"There is no {name}: the depth must be 10, 16, 22, 28 and so on.")


def _pretrained(name: str, inputs: Inputs, labeled: int, classes: int) -> NetworkSpec:
    if _is_only(inputs, "texts"):
        whole = WholeText.fit(inputs, np.arange(labeled))
        return NetworkSpec(PRETRAINED, TokenTransform(pretrained.text_model(name, whole)), classes)
    _require(name, inputs, "images", "texts or images")
    model = pretrained.image_model(name)
    folder = model.checked_folder()
    channels = read_settings(folder / "config.json").get("num_channels", 3)
    resample = model.preprocessing_in(folder).resample
    images = ImageTransform(channels, model.size, model.size, resample)
    return NetworkSpec(PRETRAINED, images, classes, False, model)


def _is_only(inputs: Inputs, part: str) -> bool:
    has_columns = inputs.array is not None or (inputs.table is not None and inputs.table.size > 0)
    parts = {"images": inputs.images is not None, "texts": bool(inputs.texts), "": has_columns}
    return [name for name, present in parts.items() if present] == [part]


def _require(name: str, inputs: Inputs, part: str, takes: str = "") -> None:
    if not _is_only(inputs, part):
        raise FewLabelError(
            f"The network {name} takes {takes or part} and nothing else, but this input is of the "
            f"kind {inputs.schema.kind}. Choose columns with --input, or use --network mlp."
        )


def _size(name: str, text: str, least: int, most: int) -> int | None:
    if text and not (re.fullmatch("[0-9]{1,9}", text) and least <= int(text) <= most):
        raise FewLabelError(f"The size after {name}: must be from {least} to {most}, not {text}.")
    return int(text) if text else None


def _as_they_are(inputs: Inputs, labeled: int) -> ImageTransform:
    sources = (inputs.images or [])[: labeled : 1 + labeled // _PICTURES_LOOKED_AT]
    sizes, is_gray = [], True
    for image in filter(None, map(open_image, sources)):
        sizes.append((image.height, image.width))
        is_gray = is_gray and not np.ptp(np.asarray(image), axis=2).any()
    height, width = np.median(sizes, axis=0).astype(int).tolist()
    return ImageTransform(1 if is_gray else 3, height, width)


def _resized(name: str, size: str, own: ImageTransform) -> ImageTransform:
    """Pictures are shrunk to what the network is made for, and enlarged only on request."""
    least, most = _SMALLEST_SIDE, USUAL_SIDE
    if name.startswith("efficientnet"):
        least, most = USUAL_SIDE, EFFICIENTNETS[name[-2:]][2]
    side = _size(name, size, least, _LARGEST_SIDE) or max(own.height, own.width, least)
    side = side if size else min(side, most)
    return ImageTransform(own.channels, side, side)
