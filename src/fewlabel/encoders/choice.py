"""Picks the encoders for an input."""

from collections.abc import Sequence

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.data import Inputs
from fewlabel.encoders import pretrained
from fewlabel.encoders.array import ArrayEncoder
from fewlabel.encoders.block import Encoder
from fewlabel.encoders.dates import DateEncoder
from fewlabel.encoders.image import ImageEncoder, Pixels
from fewlabel.encoders.scaling import SMALL_CORPUS, SMALL_TERMS
from fewlabel.encoders.table import TableEncoder
from fewlabel.encoders.text import HASHED_TERMS, TextEncoder, Tfidf

BUILT_IN = {"tfidf": "texts", "pixels": "images", "embeddings": "arrays"}


def choose_encoders(inputs: Inputs, labeled: np.ndarray, names: Sequence[str]) -> list[Encoder]:
    """The named encoders, and a default for each part of the rows that none of them covers."""
    parts = {
        "images": inputs.images is not None,
        "texts": bool(inputs.texts),
        "arrays": inputs.array is not None,
    }
    named: dict[str, list[str]] = {part: [] for part in parts}
    for name in dict.fromkeys(names):
        part = BUILT_IN.get(name, "images" if parts["images"] else "texts")
        if not parts[part]:
            needs = part if name in BUILT_IN else "texts or images"
            raise FewLabelError(
                f"The encoder {name} is for {needs}, and this input has none. Leave --encoder out."
            )
        named[part].append(name)

    encoders: list[Encoder] = []
    if parts["images"]:
        for name in named["images"] or [pretrained.DEFAULT_IMAGE_MODEL]:
            image_model = Pixels() if name == "pixels" else pretrained.image_model(name)
            encoders.append(ImageEncoder(image_model))
    if parts["texts"]:
        whole = pretrained.WholeText.fit(inputs, labeled)
        texts = [text for column in inputs.texts.values() for text in column]
        terms = SMALL_TERMS if len(inputs) < SMALL_CORPUS else HASHED_TERMS
        for name in named["texts"] or [pretrained.default_text_model(texts, whole)]:
            model = Tfidf(whole, terms) if name == "tfidf" else pretrained.text_model(name, whole)
            encoders.append(TextEncoder(model))
    if parts["arrays"]:
        given = named["arrays"]
        encoders.append(ArrayEncoder("embeddings") if given else ArrayEncoder.of(inputs, labeled))
    if inputs.table is not None:
        table, dates = TableEncoder.of(inputs, labeled), DateEncoder.of(inputs)
        if table.columns(inputs.schema):
            encoders.append(table)
        if dates.parts:
            encoders.append(dates)
    return encoders
