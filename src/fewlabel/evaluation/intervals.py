"""95% intervals for a share and for a paired difference. Sizes may be effective, not whole."""

import math

Z = 1.959964


def wilson(share: float, size: float, z: float = Z) -> tuple[float, float]:
    """Wilson's score interval for a share of `size` independent rows."""
    pull = z**2 / size
    center = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(share, center - margin)), min(1.0, max(share, center + margin))


def paired(wins: float, losses: float, size: float, z: float = Z) -> tuple[float, float]:
    """Agresti and Min (2005), from the shares of rows on which only one of two models is right."""
    won, lost = ((share * size + 0.5) / (size + 2) for share in (wins, losses))
    margin = z * math.sqrt((won + lost - (won - lost) ** 2) / (size + 2))
    return max(-1.0, won - lost - margin), min(1.0, won - lost + margin)


def widened(
    interval: tuple[float, float], estimate: float, below: float, above: float
) -> tuple[float, float]:
    """Add independent margins of error below and above the estimate."""
    low, high = interval
    return estimate - math.hypot(estimate - low, below), estimate + math.hypot(
        high - estimate, above
    )
