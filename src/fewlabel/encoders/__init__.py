"""Frozen features: encoders turn rows into blocks of numbers, and views scale and join them."""

from fewlabel.encoders.block import Block, Encoder, encode, readable_rows
from fewlabel.encoders.choice import choose_encoders
from fewlabel.encoders.encoded import Encoded
from fewlabel.encoders.views import View, fit_views

__all__ = [
    "Block",
    "Encoded",
    "Encoder",
    "View",
    "choose_encoders",
    "encode",
    "fit_views",
    "readable_rows",
]
