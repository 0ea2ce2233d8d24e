"""Reading report.json: the upgrade from format 1, and the check that nothing is damaged."""

from typing import Any

from fewlabel.report.facts import FORMAT, Facts, by_class_facts, generates, is_multilabel, unknown

# A shape is a type, a set of allowed values, a dict of required keys, a list that holds the shape
# of every item, or a tuple of alternatives.
_CLASS = object()  # an index into the report's classes
_NONE = type(None)
_NUMBER, _TEXT = (int, float), (str, _NONE)
_FIGURE, _INTERVAL = (int, float, _NONE), ([_NUMBER], _NONE)
_ESTIMATE = {"estimate": _FIGURE, "interval": _INTERVAL}
_BASIS = {"basis": {"cross-validation", "audit", "test", "none"}, "checked": int}
_SHOWN = {"text": _TEXT, "picture": _TEXT}
_EXAMPLES = [_SHOWN | {"row": int, "confidence": _NUMBER}]

_ANY_TASK = {
    "name": _TEXT,
    "method": str,
    "baseline": _TEXT,
    "accuracy": _ESTIMATE,
    "baseline_accuracy": _ESTIMATE,
    "verdict": _BASIS
    | {"outcome": {"helped", "hurt", "inconclusive"}, "metric": {"accuracy", "f1"}}
    | {"gain": _FIGURE, "interval": _INTERVAL, "uncovered": _NUMBER}
    | {"is_final": bool, "notes": [str]},
    "training": [{"name": str, "steps": [_NUMBER], "loss": [_NUMBER], "mask_rate": [_NUMBER]}],
    "input": dict.fromkeys(["rows", "labeled", "unlabeled", "unreadable"], int)
    | {"kind": str, "columns": [{"name": str, "role": str}], "notes": [str]},
    "encoders": [str],
    "seed": int,
    "notes": [str],
}
_GENERATION = {
    "scores": [{"name": str, "own": _ESTIMATE, "baseline": _ESTIMATE, "gain": _ESTIMATE}],
    "checked_examples": [dict],
    "examples": [{"source": str, "output": str}],
}
_CLASSIFICATION = {
    "classes": [{"name": str, "labeled": int, "predicted": int, "share": _FIGURE}],
    "input": {"suggested": int, "one_class": bool},
    "metric": {"accuracy", "f1"},
    "positive": _TEXT,
    "uses_baseline": bool,
    "shares_stated": bool,
    **dict.fromkeys(["f1", "baseline_f1"], _ESTIMATE),
    **{key: [_ESTIMATE] for key in ("precision", "recall", "class_f1")},
    "class_evidence": _BASIS | {"of_baseline": bool},
    "majority": ({"class": _CLASS, "accuracy": _NUMBER, "f1": _NUMBER}, _NONE),
    "precision_recall": (
        {"share": _NUMBER, "precision": [_NUMBER], "recall": [_NUMBER]}
        | {"operating_point": {"precision": _FIGURE, "recall": _NUMBER}},
        _NONE,
    ),
    "confusions": (
        {"checked": [int], "correct": [int]}
        | {"mistakes": [{"given": _CLASS, "predicted": _CLASS, "rows": int}]},
        _NONE,
    ),
    "comparison": {
        "accuracy": _ESTIMATE,
        "baseline_accuracy": _ESTIMATE,
        "candidates": [
            {"name": str, "uses_unlabeled": bool, "weight": _FIGURE, "accuracy": _ESTIMATE}
        ],
    },
    "teachers": [
        {"name": str, "answered": int, "checked": int, "accuracy": _ESTIMATE}
        | {"trusted": [_CLASS], "gain": _FIGURE, "changed": _NUMBER}
    ],
    "doubtful": [_SHOWN | {"row": int, "given": _CLASS, "predicted": _CLASS}],
    "conflicts": [_SHOWN | {"rows": [int], "given": [_CLASS]}],
    "novel": {"rows": int, "groups": [{"rows": int, "examples": _EXAMPLES}]},
    "acceptance": [{"confidence": _NUMBER, "rows": int, "expected_errors": _NUMBER}],
    "threshold": (dict.fromkeys(["precision", "confidence", "coverage"], _NUMBER), _NONE),
    "precision_check": (
        dict.fromkeys(["checked", "wrong", "skipped"], int)
        | {"precision": _NUMBER, "positive": _TEXT, "passed": bool, "rows_needed": (int, _NONE)},
        _NONE,
    ),
    "examples": [{"class": _CLASS, "surest": _EXAMPLES, "least_sure": _EXAMPLES}],
    "map": (
        {"layout": str, "x": [_NUMBER], "y": [_NUMBER], "predicted": [_CLASS], "labeled": [bool]},
        _NONE,
    ),
}
_RATES = {"rows": int, "source": str, "rates": dict, "mean": [_NUMBER], "reference": _TEXT}
_ROBUSTNESS = {  # A report has only the parts that were measured.
    "models": [str],
    "attacks": {"rows": int, "space": str, "radii": [_NUMBER]}
    | {kind: [[_NUMBER]] for kind in ("fgsm", "pgd")},
    "corruptions": _RATES,
    "flips": _RATES,
    "text": {"rows": int, "shares": [_NUMBER], "typos": [[_NUMBER]], "dropped": [[_NUMBER]]},
}


def from_format_1(facts: Facts) -> Facts:
    """The same report in today's format. Format 1 aimed at accuracy and had no precision or F1."""
    verdict = facts["verdict"] | {"metric": "accuracy", "uncovered": 0.0}
    facts = facts | {"format": FORMAT, "verdict": verdict}
    if generates(facts):
        return facts
    added = by_class_facts(None, len(facts["classes"]), facts["uses_baseline"])
    added["class_evidence"] |= {key: verdict[key] for key in _BASIS}
    added |= {"metric": "accuracy", "positive": None, "f1": unknown(), "baseline_f1": unknown()}
    added |= {"threshold": None, "precision_check": None, "teachers": []}
    return added | facts | {"input": facts["input"] | {"suggested": 0, "one_class": False}}


def is_whole(facts: Facts) -> bool:
    """Whether the facts that the page and the summary need are there, with the right types."""
    if not isinstance(facts.get("columns", {}), dict):
        return False
    if generates(facts):
        return _fits(facts, _ANY_TASK, 0) and _fits(facts, _GENERATION, 0)
    classes = len(facts["classes"])
    shapes: list[Any] = [_ANY_TASK, _CLASSIFICATION]
    if is_multilabel(facts):
        shapes.append(dict.fromkeys(["macro_f1", "baseline_macro_f1"], _ESTIMATE))
    if "robustness" in facts:
        measured = {"models", *facts["robustness"]} & set(_ROBUSTNESS)
        shapes.append({"robustness": {key: _ROBUSTNESS[key] for key in measured}})
    return all(_fits(facts, shape, classes) for shape in shapes) and all(
        len(facts[key]) == classes for key in ("precision", "recall", "class_f1")
    )


def _fits(value: Any, shape: Any, classes: int) -> bool:
    match shape:
        case dict():
            return isinstance(value, dict) and all(
                key in value and _fits(value[key], part, classes) for key, part in shape.items()
            )
        case [part] if isinstance(shape, list):
            return isinstance(value, list) and all(_fits(each, part, classes) for each in value)
        case tuple():
            return any(_fits(value, alternative, classes) for alternative in shape)
        case set():
            return isinstance(value, str) and value in shape
        case type():
            return isinstance(value, shape)
    return isinstance(value, int) and 0 <= value < classes
