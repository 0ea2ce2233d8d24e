"""How a sequence-to-sequence model chooses its output tokens."""

from dataclasses import dataclass

from fewlabel.core.stored import stored


@stored("decoding")
@dataclass(frozen=True)
class Decoding:
    most_tokens: int
    beams: int = 1
    temperature: float = 0.0  # above 0, each token is sampled from the 40 likeliest
    seed: int = 0
    is_final: bool = False  # in full precision, and with a confidence
