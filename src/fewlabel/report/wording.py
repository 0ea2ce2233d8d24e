"""How figures and names are written, the same on the page and in the terminal."""

from collections.abc import Callable, Sequence

from fewlabel.core.wording import shortened


def percent(share: float, decimals: int = 1) -> str:
    """A share as a percentage."""
    text = f"{share:z.{decimals}%}"
    # Rounding must not turn "nearly all" into "all", or "a few" into "none".
    step = 10.0**-decimals
    if 0 < share < 1 and float(text[:-1]) in (0, 100):
        return f"<{step:.{decimals}f}%" if share < 0.5 else f">{100 - step:.{decimals}f}%"
    return text


def whole_percent(share: float) -> str:
    """A share as a percentage without decimals."""
    return percent(share, 0)


def roughly(share: float) -> str:
    """A share in a sentence, as in about 80% or over 99%."""
    text = whole_percent(share)
    return (
        f"about {text}" if text[0].isdigit() else text.replace(">", "over ").replace("<", "under ")
    )


def score(share: float) -> str:
    """A share on the scale from 0 to 100 that BLEU and chrF are given on."""
    return f"{100 * share:.1f}"


def points(gain: float) -> str:
    """A difference of two shares, in percentage points."""
    return f"{100 * gain:+.1f}" if gain else "0.0"


def span(interval: Sequence[float], write: Callable[[float], str] = percent) -> str:
    """An interval, as in 70.0% to 85.0%."""
    return f"{write(interval[0])} to {write(interval[1])}"


def joined(items: Sequence[str]) -> str:
    """A list in words, as in a, b and c."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def one_line(text: str, length: int) -> str:
    """The text without line breaks, cut to `length` characters."""
    return shortened(" ".join(text.split()), length)
