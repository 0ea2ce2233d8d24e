"""The verdict in plain words, for the page and the terminal alike."""

from collections.abc import Callable
from dataclasses import dataclass

from fewlabel.core.wording import counted
from fewlabel.report.classes import class_figures, quoted, rare_classes
from fewlabel.report.facts import Facts, generates, is_multilabel
from fewlabel.report.wording import percent, points, roughly, score, span, whole_percent

# A gain whose whole interval lies within this of zero is too small to be worth settling.
NEGLIGIBLE_GAIN = 0.01
_VAGUE = 0.25  # A wider interval takes the estimate's place in the headline.
_CLOSE = 0.04  # Within this, the two models are called close.

_BASES = {
    "cross-validation": ("cross-validation on", "labeled row"),
    "audit": ("an audit of", "row"),
    "test": ("a test on", "held-out row"),
}


@dataclass(frozen=True)
class Figure:
    """A headline figure in words, with the numbers that the page draws."""

    title: str
    value: str  # or why there is none
    interval: str = ""
    numbers: Facts | None = None  # its estimate and interval, if there is a value


@dataclass(frozen=True)
class Verdict:
    """What the top of the page and the terminal summary say."""

    quality: str  # how good the model is
    case: str  # helped, hurt, open, negligible, unknown or unused
    headline: str  # whether the unlabeled rows helped
    meaning: str
    accuracy: Figure
    figures: list[Figure]  # all that are shown, the main one first
    f1: Figure | None  # if it is the metric, or a class is too rare for accuracy to reflect it
    gain: Figure
    evidence: str  # such as "a test on 500 held-out rows"; empty when there is none
    uses_baseline: bool  # An audit made it the run's model.


def verdict_of(facts: Facts) -> Verdict:
    """Put a report's verdict and headline figures into words."""
    case = _case(facts)
    headline, meaning = _words(case, facts)
    accuracy, f1 = _accuracy(facts), None if generates(facts) else _f1(facts)
    if uses_baseline := facts.get("uses_baseline", False):
        meaning = (
            f"An audit found {facts['method']} less accurate than {facts['baseline']}, so this "
            f"run's model and predictions now come from {facts['baseline']}."
        )
    quality, basis = _quality(facts, accuracy), evidence(facts, "verdict")
    figures = [accuracy, f1] if f1 else [accuracy]
    if is_multilabel(facts):
        names = {"f1": "micro-F1", "macro_f1": "macro-F1", "accuracy": "exact match"}
        figures = [_figure(name, facts[key], facts["verdict"]) for key, name in names.items()]
    words = quality, case, headline, meaning
    return Verdict(*words, accuracy, figures, f1, _gain(facts), basis, uses_baseline)


def _quality(facts: Facts, accuracy: Figure) -> str:
    if not generates(facts) and (watched := _watched_class(facts)):
        recall, precision = (watched[key]["estimate"] for key in ("recall", "precision"))
        finds = f"The model finds {roughly(recall)} of the {quoted(watched['name'])} rows"
        if precision is None or not recall:
            return finds
        return f"{finds}, and {roughly(precision)} of its finds are right"
    if is_multilabel(facts) and (f1 := facts["f1"]["estimate"]) is not None:
        return f"The model's micro-F1 is {roughly(f1)}"
    if not accuracy.numbers:
        return "It is not yet known how good the model is"
    if generates(facts):
        measure = accuracy.title.partition(" ")[2]
        return f"The model's {measure} is about {accuracy.value} of 100"
    low, high = accuracy.numbers["interval"] or (0, 0)
    if high - low > _VAGUE:
        return f"The model gets somewhere from {span((low, high), whole_percent)} of the rows right"
    return f"The model gets {roughly(accuracy.numbers['estimate'])} of the rows right"


def _case(facts: Facts) -> str:
    verdict = facts["verdict"]
    if facts["baseline"] is None:  # Without labels, there is none to compare with.
        return "unused" if facts["input"]["labeled"] else "unknown"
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
    better, worse, close = "is more accurate", "is less accurate", "is"
    if facts["verdict"]["metric"] == "f1":
        name = _f1_name(facts)
        better, worse, close = f"has a higher {name}", f"has a lower {name}", "has an F1"
    return {
        "helped": (
            "The unlabeled rows helped",
            f"This model {better} than {other}, by more than chance would explain.",
        ),
        "hurt": (
            "The unlabeled rows hurt",
            f"This model {worse} than {other}, by more than chance would explain.",
        ),
        "open": (
            "It is not yet clear whether the unlabeled rows helped",
            f"Too few rows were checked to tell this model from {other}. "
            + ("The two are close." if is_close else "That is common with few labels.")
            + " In itself it is no sign that the model is poor.",
        ),
        "negligible": (
            "The unlabeled rows made little or no difference",
            f"This model {close} within a point of {other}.",
        ),
        "unknown": (
            "Cannot estimate whether the unlabeled rows helped",
            f"This model could not be compared with {other}.",
        ),
        "unused": (
            "No unlabeled rows were used",
            f"{why_unused}, so there is no gain to measure.",
        ),
    }[case]


def _accuracy(facts: Facts) -> Figure:
    if not generates(facts):
        return _figure("accuracy", facts["accuracy"], facts["verdict"])
    first = facts["scores"][0] if facts["scores"] else {"name": "score", "own": facts["accuracy"]}
    return _figure(first["name"], first["own"], facts["verdict"], score)


def _f1(facts: Facts) -> Figure | None:
    if facts["metric"] == "f1" and facts["f1"]["estimate"] is not None:
        return _figure(_f1_name(facts), facts["f1"], facts["verdict"])
    if each := _watched_class(facts):
        return _figure(f"F1 for {quoted(each['name'])}", each["f1"], facts["class_evidence"])
    return None


def _watched_class(facts: Facts) -> Facts | None:
    """The figures of the class to find, or of the weakest one that accuracy would not reflect."""
    names = [facts["positive"]] if facts["metric"] == "f1" else rare_classes(facts)
    measured = (each for each in class_figures(facts) if each["f1"]["estimate"] is not None)
    return next((each for each in measured if each["name"] in names), None)


def _f1_name(facts: Facts) -> str:
    if is_multilabel(facts):
        return "micro-F1"
    return "macro-F1" if facts["positive"] is None else f"F1 for {quoted(facts['positive'])}"


def _figure(
    name: str, numbers: Facts, source: Facts, write: Callable[[float], str] = percent
) -> Figure:
    title = f"{'Test' if source['basis'] == 'test' else 'Estimated'} {name}"
    if numbers["estimate"] is None:
        return Figure(title, "cannot estimate")
    within = f"95% interval {span(numbers['interval'], write)}" if numbers["interval"] else ""
    return Figure(title, write(numbers["estimate"]), within, numbers)


def _gain(facts: Facts) -> Figure:
    title = f"{'F1 gain' if facts['verdict']['metric'] == 'f1' else 'Gain'} over labels only"
    gain, interval = facts["verdict"]["gain"], facts["verdict"]["interval"]
    if gain is None:
        return Figure(title, "cannot estimate" if facts["baseline"] else "does not apply")
    within = f"95% interval {span(interval, points)}" if interval else ""
    return Figure(title, f"{points(gain)} points", within)


def evidence(facts: Facts, key: str) -> str:
    """What the `verdict` or the `class_evidence` rests on, such as "an audit of 50 rows"."""
    if (basis := facts[key]["basis"]) == "none":
        return ""
    source, noun = _BASES[basis]
    if facts["training"] and basis == "cross-validation":
        source, noun = "a check on", "held-out labeled row"
    if tested := facts[key].get("tested"):
        audited = counted(facts[key]["checked"] - tested, noun)
        return f"{source} {audited} and a test on {counted(tested, 'held-out row')}"
    return f"{source} {counted(facts[key]['checked'], noun)}"
