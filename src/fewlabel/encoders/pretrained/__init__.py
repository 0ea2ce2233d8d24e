"""Frozen pretrained encoders, their fast path and their cache."""

from fewlabel.encoders.pretrained.defaults import DEFAULT_IMAGE_MODEL, default_text_model
from fewlabel.encoders.pretrained.image import ImageModel, image_model
from fewlabel.encoders.pretrained.long_texts import WholeText
from fewlabel.encoders.pretrained.text import TextModel, TunedTextModel, text_model

__all__ = [
    "DEFAULT_IMAGE_MODEL",
    "ImageModel",
    "TextModel",
    "TunedTextModel",
    "WholeText",
    "default_text_model",
    "image_model",
    "text_model",
]
