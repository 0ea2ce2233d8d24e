"""How a sequence-to-sequence model chooses its output tokens."""

from dataclasses import dataclass

from fewlabel.core.stored import stored


@stored("decoding")
@dataclass(frozen=True)
class Decoding:
    """The settings of text generation.

    Parameters
    ----------
    most_tokens : int
        The longest output.
    beams : int
        The width of the beam search.
    temperature : float
        Above 0, each token is sampled from the 40 likeliest.
    seed : int
        Seeds that sampling.
    is_final : bool
        Whether to run in full precision and compute a confidence.
    length_ratio : float
        If above 0, an output is cut at this many times its prompt's tokens.
    """

    most_tokens: int
    beams: int = 1
    temperature: float = 0.0
    seed: int = 0
    is_final: bool = False
    length_ratio: float = 0.0
