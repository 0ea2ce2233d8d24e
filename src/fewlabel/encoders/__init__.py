"""Frozen features: encoders turn rows into blocks of numbers, and preprocessors scale them."""

from fewlabel.encoders.block import Encoder, FeatureBlock, encode, readable_rows
from fewlabel.encoders.choice import choose_encoders
from fewlabel.encoders.preprocessor import Preprocessor, fit_preprocessors
from fewlabel.encoders.store import FeatureStore

__all__ = [
    "Encoder",
    "FeatureBlock",
    "FeatureStore",
    "Preprocessor",
    "choose_encoders",
    "encode",
    "fit_preprocessors",
    "readable_rows",
]
