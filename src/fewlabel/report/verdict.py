"""The verdict in plain words, for the page and the terminal alike."""

from collections.abc import Callable
from dataclasses import dataclass

from fewlabel.core.wording import counted
from fewlabel.report.facts import Facts, generates
from fewlabel.report.wording import percent, points, score, span

# A gain whose whole interval lies within this of zero is too small to be worth settling.
NEGLIGIBLE_GAIN = 0.01
_CLOSE = 0.04

_BASES = {
    "cross-validation": ("cross-validation on", "labeled row"),
    "audit": ("an audit of", "row"),
    "test": ("a test on", "held-out row"),
}


@dataclass(frozen=True)
class Figure:
    title: str
    value: str  # or why there is none
    interval: str = ""


@dataclass(frozen=True)
class Verdict:
    case: str
    headline: str
    meaning: str
    main: Facts  # the estimate and interval behind `accuracy`
    accuracy: Figure
    gain: Figure
    evidence: str  # such as "a test on 500 held-out rows"; empty when there is none
    uses_baseline: bool  # An audit made it the run's model.


def verdict_of(facts: Facts) -> Verdict:
    case = _case(facts)
    headline, meaning = _words(case, facts)
    main = facts["scores"][0]["own"] if facts.get("scores") else facts["accuracy"]
    figures = _accuracy(facts, main), _gain(facts)
    if uses_baseline := facts.get("uses_baseline", False):
        meaning = (
            f"An audit found {facts['method']} less accurate than {facts['baseline']}, so "
            f"{facts['baseline']} is now this run's model. The predictions are its own."
        )
    return Verdict(case, headline, meaning, main, *figures, _evidence(facts), uses_baseline)


def _case(facts: Facts) -> str:
    verdict = facts["verdict"]
    if facts["baseline"] is None:
        return "unused"
    if verdict["gain"] is None or verdict["interval"] is None:
        return "unknown"
    if verdict["outcome"] != "inconclusive":
        return str(verdict["outcome"])
    return "negligible" if max(map(abs, verdict["interval"])) <= NEGLIGIBLE_GAIN else "open"


def _words(case: str, facts: Facts) -> tuple[str, str]:
    other = "one trained on the labeled rows alone"
    if facts["input"]["unlabeled"]:
        why_unused = f"The method {facts['method']} learned from the labeled rows alone"
    else:
        why_unused = "Every row has a label"
    is_close = max(map(abs, facts["verdict"]["interval"] or [1])) <= _CLOSE
    return {
        "helped": (
            "The unlabeled rows helped",
            f"This model is more accurate than {other}, by more than chance would explain.",
        ),
        "hurt": (
            "The unlabeled rows hurt",
            f"This model is less accurate than {other}, by more than chance would explain.",
        ),
        "open": (
            "It is not yet clear whether the unlabeled rows helped",
            f"Too few rows were checked to tell this model from {other}. "
            + ("The two are close." if is_close else "That is common with few labels.")
            + " It is no sign that the model is poor.",
        ),
        "negligible": (
            "The unlabeled rows made little or no difference",
            f"This model is within a point of {other}.",
        ),
        "unknown": (
            "Cannot estimate whether the unlabeled rows helped",
            f"This model can be used, but it could not be compared with {other}.",
        ),
        "unused": (
            "No unlabeled rows were used",
            f"{why_unused}, so there is no gain to measure.",
        ),
    }[case]


def _accuracy(facts: Facts, main: Facts) -> Figure:
    name = "accuracy"
    write: Callable[[float], str] = percent
    if generates(facts):
        name, write = facts["scores"][0]["name"] if facts["scores"] else "score", score
    title = f"{'Test' if facts['verdict']['basis'] == 'test' else 'Estimated'} {name}"
    estimate, interval = main["estimate"], main["interval"]
    if estimate is None:
        return Figure(title, "cannot estimate")
    within = f"95% interval {span(interval, write)}" if interval else ""
    return Figure(title, write(estimate), within)


def _gain(facts: Facts) -> Figure:
    title = "Gain over labels only"
    gain, interval = facts["verdict"]["gain"], facts["verdict"]["interval"]
    if gain is None:
        return Figure(title, "cannot estimate" if facts["baseline"] else "does not apply")
    within = f"95% interval {span(interval, points)}" if interval else ""
    return Figure(title, f"{points(gain)} points", within)


def _evidence(facts: Facts) -> str:
    if facts["verdict"]["basis"] == "none":
        return ""
    source, noun = _BASES[facts["verdict"]["basis"]]
    if facts["training"] and facts["verdict"]["basis"] == "cross-validation":
        source, noun = "a check on", "held-out labeled row"
    return f"{source} {counted(facts['verdict']['checked'], noun)}"
