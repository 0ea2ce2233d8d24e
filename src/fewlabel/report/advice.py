"""What to do next, given the verdict. The most useful step comes first."""

from dataclasses import dataclass

from fewlabel.core.wording import counted
from fewlabel.report.classes import beats_majority, class_figures, quoted, rare_classes
from fewlabel.report.facts import Facts, generates
from fewlabel.report.verdict import Verdict
from fewlabel.report.wording import joined, one_line, whole_percent

TRUSTED_CONFIDENCE = 0.9
WEAK_ACCURACY, WEAK_F1 = 0.7, 0.6
WEAK_RECALL_GAP = 0.1  # below the accuracy
_MOST_NAMED = 3
_PREDICT, _SUGGEST = "fewlabel predict RUN DATA --out FILE", "fewlabel suggest RUN --out FILE"


@dataclass(frozen=True)
class Step:
    """One piece of advice. The terminal shows only its action and command."""

    action: str
    reason: str
    command: str = ""


_READ_OUTPUTS = Step(
    "Read some outputs before use",
    "A model can write fluently and be wrong. For new rows:",
    _PREDICT,
)
_TRY_POOL = Step(
    "Try the unlabeled rows",
    "The default method learns from them too, and reports whether that helped.",
    "fewlabel fit DATA --out RUN --method auto",
)
_TEST_MORE = Step(
    "Test on more rows to settle the verdict",
    "Four times as many test rows make the intervals about half as wide.",
    "fewlabel evaluate RUN TEST",
)
_LABEL_EACH_CLASS = Step(
    "Label more rows of each class and fit again",
    "Accuracy is estimated by holding labeled rows out of training, so each class needs several. "
    "Aim for five or more.",
)


def next_steps(facts: Facts, verdict: Verdict) -> list[Step]:
    """Two or three steps for the reader of this report."""
    rows = facts["input"]
    is_tested = facts["verdict"]["basis"] == "test" or facts["verdict"].get("tested")
    test = None if is_tested else _test(verdict)
    can_audit = facts.get("acceptance") and not facts["verdict"]["is_final"]
    check = _audit(facts) if test and can_audit else test
    if generates(facts):
        steps = [_drop_pool(facts) if verdict.case == "hurt" else test, _READ_OUTPUTS]
    elif facts["verdict"]["uncovered"] > 0:
        steps = [_cover_pool(facts), check, _predict(facts)]
    elif verdict.uses_baseline:
        steps = [_predict(facts), _improve(facts)]
    elif verdict.case == "hurt":
        steps = [_drop_pool(facts), test, _improve(facts)]
    elif facts["accuracy"]["estimate"] is None:
        # More labels of the same kind would give no estimate either.
        needs_random_rows = facts["training"] or rows["one_class"] or rows["suggested"]
        steps = [None if needs_random_rows else _LABEL_EACH_CLASS, check, _predict(facts)]
    elif verdict.case == "open":
        steps = [check or _TEST_MORE, _improve(facts), _predict(facts)]
        if _class_weakness(facts):  # A failing class matters more than which model is better.
            steps[:2] = steps[1::-1]
    elif verdict.case == "unused" and rows["unlabeled"] and facts["method"] != "auto":
        steps = [_TRY_POOL, test or _improve(facts), _predict(facts)]
    elif _weakness(facts):
        steps = [_improve(facts), test, _predict(facts)]
    else:
        steps = [_predict(facts), test, _improve(facts)]
    return [step for step in steps if step]


def _cover_pool(facts: Facts) -> Step:
    groups = [group["examples"] for group in facts["novel"]["groups"]]
    # The most typical row of each group goes before the second of any.
    examples = [rows[at] for at in range(_MOST_NAMED) for rows in groups if at < len(rows)]
    examples = examples[:_MOST_NAMED]
    action = "Label rows that are unlike the labeled ones"
    reason = f"No label stands for about {whole_percent(facts['verdict']['uncovered'])} of the rows"
    if examples:
        action += ", such as " + joined([f"row {each['row']}" for each in examples])
        if text := examples[0]["text"]:
            reason += f', like "{one_line(text, 100)}"'
    reason += ". Fill in this file, and pass it to fit with --add-labels."
    return Step(action, reason, _SUGGEST)


def _drop_pool(facts: Facts) -> Step:
    reason = (
        "The labeled rows alone gave the better model. Check too whether the unlabeled rows come "
        "from another source"
    )
    command = f"fewlabel fit DATA --out RUN --method {facts['baseline']}"
    if generates(facts):
        command += " --task generate"
    else:
        reason += ", or hold classes that have no labels"
    return Step("Fit again without the unlabeled rows", f"{reason}.", command)


def _test(verdict: Verdict) -> Step:
    settles = " and can settle the verdict" if verdict.case in ("open", "unknown") else ""
    return Step(
        "Check the model on a labeled test file",
        "A few hundred rows, picked at random and kept out of training, measure the accuracy "
        f"directly{settles}.",
        "fewlabel evaluate RUN TEST",
    )


def _audit(facts: Facts) -> Step:
    has_estimate = facts["accuracy"]["estimate"] is not None
    can_settle = facts["baseline"] and has_estimate
    goal = "settle the verdict" if can_settle else "measure the accuracy"
    more = "more " if facts["verdict"]["basis"] == "audit" else ""
    return Step(
        f"Label 50 {more}random rows to {goal}",
        "Fill in this file and pass it back with --answers, or run fewlabel label for a page.",
        "fewlabel audit RUN --out FILE",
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
        _SUGGEST,
    )


def _weakest(facts: Facts) -> str:
    bar = (facts["accuracy"]["estimate"] or 0) - WEAK_RECALL_GAP
    weak = [each for each in class_figures(facts) if each["recall"]["estimate"] < bar]
    names = [quoted(each["name"]) for each in weak[:_MOST_NAMED]]
    return f" So far the model looks weakest on {joined(names)}." if names else ""


def _predict(facts: Facts) -> Step:
    if facts["accuracy"]["estimate"] is None:
        reason = "Nothing yet says how often they are right, or whether the confidence holds."
        return Step("Treat the predictions as a first draft", f"{reason} For new rows:", _PREDICT)
    reason = "New rows get a prediction and a confidence with:"
    for level in facts["acceptance"]:
        if level["confidence"] == TRUSTED_CONFIDENCE and level["rows"]:
            reason = (
                f"{level['rows']:,} of {counted(facts['input']['unlabeled'], 'unlabeled row')} "
                f"got a confidence of {whole_percent(TRUSTED_CONFIDENCE)} or more. "
                "Check the least sure first. For new rows:"
            )
    if weakness := _weakness(facts):
        return Step("Review the predictions before use", f"{weakness} {reason}", _PREDICT)
    return Step("Use the predictions", reason, _PREDICT)


def _weakness(facts: Facts) -> str:
    """A sentence on why the predictions cannot be used as they are, or an empty string."""
    if facts["verdict"]["uncovered"] > 0:
        return "They are unchecked for the rows that are unlike the labeled ones."
    if weakness := _class_weakness(facts):
        return weakness
    if (accuracy := facts["accuracy"]["estimate"]) < WEAK_ACCURACY:
        return f"About {whole_percent(1 - accuracy)} of them are wrong."
    measured = {each["name"] for each in class_figures(facts) if each["f1"]["estimate"] is not None}
    if unmeasured := [quoted(name) for name in rare_classes(facts) if name not in measured]:
        return f"Nothing yet says how well the model finds {joined(unmeasured[:_MOST_NAMED])}."
    return ""


def _class_weakness(facts: Facts) -> str:
    """The same for faults that a high accuracy can hide."""
    for each in class_figures(facts):
        if (f1 := each["f1"]["estimate"]) is not None and f1 < WEAK_F1:
            return f"The F1 of {quoted(each['name'])} is only {whole_percent(f1)}."
    if not beats_majority(facts):
        return "They are no more accurate than always guessing the commonest class."
    return ""
