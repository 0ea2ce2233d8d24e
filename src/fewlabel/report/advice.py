"""What to do next, fitted to the verdict. The most useful step comes first."""

from dataclasses import dataclass

from fewlabel.core.wording import counted
from fewlabel.report.facts import Facts, generates
from fewlabel.report.verdict import Verdict
from fewlabel.report.wording import joined, one_line, whole_percent

TRUSTED_CONFIDENCE = 0.9
WEAK_ACCURACY = 0.7
WEAK_RECALL_GAP = 0.1  # below the accuracy


@dataclass(frozen=True)
class Step:
    action: str
    reason: str
    command: str = ""


def next_steps(facts: Facts, verdict: Verdict) -> list[Step]:
    test = None if facts["verdict"]["basis"] == "test" else _test(verdict)
    can_audit = facts.get("acceptance") and not facts["verdict"]["is_final"]
    check = _audit(facts) if test and can_audit else test
    if generates(facts):
        steps = [_drop_pool(facts) if verdict.case == "hurt" else test, _read_outputs()]
    elif verdict.uses_baseline:
        steps = [_predict(facts), _improve(facts)]
    elif verdict.case == "hurt":
        steps = [_drop_pool(facts), test, _improve(facts)]
    elif facts["accuracy"]["estimate"] is None:
        steps = [None if facts["training"] else _label_each_class(), check, _predict(facts)]
    elif verdict.case == "open":
        steps = [check or _test_more(), _improve(facts), _predict(facts)]
    elif verdict.case == "unused" and facts["input"]["unlabeled"] and facts["method"] != "auto":
        steps = [_try_pool(), test or _improve(facts), _predict(facts)]
    elif _is_weak(facts):
        steps = [_improve(facts), test, _predict(facts)]
    else:
        steps = [_predict(facts), test, _improve(facts)]
    return [step for step in steps if step]


def _drop_pool(facts: Facts) -> Step:
    return Step(
        "Fit again without the unlabeled rows",
        "The labeled rows alone gave the better model. Check too whether the unlabeled rows come "
        f"from another source{', or hold classes that have no labels' * (not generates(facts))}.",
        f"fewlabel fit DATA --out RUN --method {facts['baseline']}"
        + " --task generate" * generates(facts),
    )


def _read_outputs() -> Step:
    return Step(
        "Read some outputs before use",
        "A model can write fluently and be wrong. For new rows:",
        "fewlabel predict RUN DATA --out FILE",
    )


def _try_pool() -> Step:
    return Step(
        "Try the unlabeled rows",
        "The default method learns from them too, and reports whether that helped.",
        "fewlabel fit DATA --out RUN --method auto",
    )


def _test(verdict: Verdict) -> Step:
    settles = " and can settle the verdict" if verdict.case in ("open", "unknown") else ""
    return Step(
        "Check the model on a labeled test file",
        "A few hundred rows, picked at random and kept out of training, measure the accuracy "
        f"directly{settles}.",
        "fewlabel evaluate RUN TEST",
    )


def _audit(facts: Facts) -> Step:
    goal = "settle the verdict" if facts["baseline"] else "measure the accuracy"
    more = "more " * (facts["verdict"]["basis"] == "audit")
    return Step(
        f"Label 50 {more}random rows to {goal}",
        "Fill in this file and pass it back with --answers, or run fewlabel label for a page.",
        "fewlabel audit RUN --out FILE",
    )


def _test_more() -> Step:
    return Step(
        "Test on more rows to settle the verdict",
        "Four times as many test rows make the intervals about half as wide.",
        "fewlabel evaluate RUN TEST",
    )


def _label_each_class() -> Step:
    return Step(
        "Label more rows of each class and fit again",
        "Accuracy is estimated by holding labeled rows out of training, so each class needs "
        "several. Aim for five or more.",
    )


def _improve(facts: Facts) -> Step:
    if not facts["acceptance"]:
        return Step(
            "Add rows and fit again",
            "More labeled rows usually raise accuracy, and unlabeled ones may." + _weakest(facts),
        )
    return Step(
        "Label more rows and fit again",
        "This picks those that teach the model most. Fill them in, and pass the file to fit with "
        "--add-labels." + _weakest(facts),
        "fewlabel suggest RUN --out FILE",
    )


def _weakest(facts: Facts) -> str:
    bar = (facts["accuracy"]["estimate"] or 0) - WEAK_RECALL_GAP
    weak = sorted(
        (recall["estimate"], index)
        for index, recall in enumerate(facts["recall"])
        if recall["estimate"] is not None and recall["estimate"] < bar
    )
    names = [f'"{one_line(facts["classes"][index]["name"], 40)}"' for _, index in weak[:3]]
    return f" So far the model looks weakest on {joined(names)}." if names else ""


def _predict(facts: Facts) -> Step:
    command = "fewlabel predict RUN DATA --out FILE"
    if facts["accuracy"]["estimate"] is None:
        reason = "Nothing yet says how often they are right, or whether the confidence holds."
        return Step("Treat the predictions as a first draft", f"{reason} For new rows:", command)
    action = "Review the predictions before use" if _is_weak(facts) else "Use the predictions"
    reason = "New rows get a prediction and a confidence with:"
    for level in facts["acceptance"]:
        if level["confidence"] == TRUSTED_CONFIDENCE and level["rows"]:
            reason = (
                f"{level['rows']:,} of {counted(facts['input']['unlabeled'], 'unlabeled row')} "
                f"got a confidence of {whole_percent(TRUSTED_CONFIDENCE)} or more. "
                "Check the least sure first. For new rows:"
            )
    return Step(action, reason, command)


def _is_weak(facts: Facts) -> bool:
    return bool(facts["accuracy"]["estimate"] < WEAK_ACCURACY)
