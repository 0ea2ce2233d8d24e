"""The one step that brings the user closest to rows that they can trust."""

from dataclasses import dataclass

from fewlabel.core.wording import counted
from fewlabel.evaluation.threshold import usual_rows
from fewlabel.report.classes import beats_majority, class_figures, class_nouns, quoted, rare_classes
from fewlabel.report.facts import Facts, column, generates, is_multilabel
from fewlabel.report.places import Place
from fewlabel.report.verdict import Verdict
from fewlabel.report.wording import joined, one_line, whole_percent

PRECISION = 0.95  # of the threshold that is advised
WEAK_ACCURACY, WEAK_F1 = 0.7, 0.6
WEAK_RECALL_GAP = 0.1  # below the accuracy
FEW_LABELS = 10  # of a rare class, below which more of its rows are hunted for
_MOST_NAMED = 3


@dataclass(frozen=True)
class Step:
    """One piece of advice. The terminal shows only its action and command."""

    action: str
    reason: str
    command: str = ""


def next_step(facts: Facts, verdict: Verdict, place: Place) -> Step:
    """Mend a poor model, measure an unknown one, set a threshold for a good one, then use it."""
    check = facts.get("precision_check")
    if check and not check["passed"]:
        return _after_failed_check(facts, check, place)
    if facts.get("threshold"):
        return _use_accepted(facts, place)
    if facts["verdict"]["uncovered"] > 0:
        return _cover_pool(facts, place)
    if verdict.case == "hurt" and not verdict.uses_baseline:
        return _drop_pool(facts, place)
    if generates(facts):
        reason = "A model can write fluently and be wrong. The command is for new rows."
        return Step("Read some outputs before use", reason, place.predict())
    if facts["accuracy"]["estimate"] is None:
        return _measure(facts, place)
    if weakness := _weakness(facts):
        return _improve(facts, place, weakness)
    return _set_threshold(facts, place)


def _after_failed_check(facts: Facts, check: Facts, place: Place) -> Step:
    if (needed := check["rows_needed"]) is None:
        reason = "More checking is unlikely to give a threshold, unless for a lower precision."
        return _improve(facts, place, reason)
    if needed == 0:
        return Step("Label the skipped rows, and pass the answers again", "They may be right.")
    return Step(
        f"Label {counted(needed, 'more random row')} to get a threshold",
        f"At the rate of errors so far, that many are enough. {place.after_audit}",
        place.audit(needed, check["precision"]),
    )


def _use_accepted(facts: Facts, place: Place) -> Step:
    action = "Use the accepted rows, and review the others"
    reason = (
        f"Keep the rows that have true in the column {quoted(column(facts, 'accepted'))}. This "
        "command marks new rows by the same threshold."
    )
    return Step(action, reason, place.predict())


def _set_threshold(facts: Facts, place: Place) -> Step:
    assessed, size = facts["verdict"], usual_rows(PRECISION)
    goal = f"the threshold above which at least {PRECISION:.0%} of the predictions are right"
    is_for_class, rare = facts.get("positive_stated", False), rare_classes(facts)
    caveat = ""
    if rare and not is_for_class:
        nouns = class_nouns(facts)[1]
        caveat = f" It counts all {nouns} together, so it says little of {quoted(rare[0])}."
        if len(facts["classes"]) == 2 and not is_multilabel(facts):
            return Step(
                f"Repeat the fit with {place.argument('positive', rare[0])}",
                f"An audit can then find which predictions of {quoted(rare[0])} to accept. Over "
                "both classes, a high precision would say little of the rare one.",
            )
    tested = assessed["checked"] if assessed["basis"] == "test" else assessed.get("tested", 0)
    if place.has_test and tested >= size and not is_for_class:
        return Step(
            "Find which rows to accept, from your test rows",
            f"If they are a random sample, they set {goal}.{caveat}",
            place.evaluate(PRECISION),
        )
    wanted = [c for c in facts["classes"] if not is_for_class or c["name"] == facts["positive"]]
    rows = sum(each["predicted"] for each in wanted)
    if not is_for_class:  # A row may be counted in several classes, or in none.
        rows = facts["acceptance"][-1]["rows"] if facts["acceptance"] else 0
    if rows > size:
        return Step(
            f"Label {size} random rows to find which rows to accept",
            f"Your labels set {goal}.{caveat} {place.after_audit}",
            place.audit(precision=PRECISION),
        )
    if rows == 0:
        return Step("Use the model on new rows", "Each gets a prediction.", place.predict())
    which = f" predicted as {quoted(facts['positive'])}" if is_for_class else ""
    return Step(
        f"Review the {counted(rows, 'unlabeled row')}{which}, least sure first",
        f"Setting a threshold would take {size} labels. The command is for new rows.",
        place.predict(),
    )


def _measure(facts: Facts, place: Place) -> Step:
    rows = facts["input"]
    # Otherwise more labels of the same kind would give no estimate either.
    if not (facts["training"] or rows["one_class"] or rows["suggested"]):
        if is_multilabel(facts):
            reason = "F1 is estimated by holding labeled rows out of training. Pick them at random."
            return Step("Label more rows and fit again", reason)
        return Step(
            "Label more rows of each class and fit again",
            "Accuracy is estimated by holding labeled rows out of training, so each class needs "
            "several. Aim for five or more.",
        )
    if facts["acceptance"]:
        reason = f"Until then, treat the predictions as a first draft. {place.after_audit}"
        return Step("Label 50 random rows to measure the accuracy", reason, place.audit())
    reason = "A few hundred random rows that were kept out of training measure the accuracy."
    return Step("Check the model on labeled test rows", reason, place.evaluate())


def _cover_pool(facts: Facts, place: Place) -> Step:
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
    return Step(action, f"{reason}. {place.after_suggest}", place.suggest())


def _drop_pool(facts: Facts, place: Place) -> Step:
    causes = "come from another source"
    if not generates(facts):
        causes += f", or hold {class_nouns(facts)[1]} that no labeled row has"
    return Step(
        f"Repeat the fit with {place.argument('method', facts['baseline'])}",
        "The labeled rows alone gave the better model. Check too whether the unlabeled rows "
        f"{causes}.",
    )


def _improve(facts: Facts, place: Place, why: str) -> Step:
    why += _weakest(facts)
    if not facts["acceptance"]:
        return Step("Add rows and fit again", f"{why} More labeled rows usually raise accuracy.")
    rare = rare_classes(facts)
    for each in facts["classes"]:
        if (name := each["name"]) in rare and each["labeled"] < FEW_LABELS:
            return Step(
                f"Label more rows of {quoted(name)} and fit again",
                f"{why} This picks the rows likeliest to be of it. {place.after_suggest}",
                place.suggest(name),
            )
    return Step(
        "Label more rows and fit again",
        f"{why} This picks the rows that teach the model most. {place.after_suggest}",
        place.suggest(),
    )


def _weakest(facts: Facts) -> str:
    bar = (facts["accuracy"]["estimate"] or 0) - WEAK_RECALL_GAP
    weak = [each for each in class_figures(facts) if each["recall"]["estimate"] < bar]
    names = [quoted(each["name"]) for each in weak[:_MOST_NAMED]]
    return f" So far the model looks weakest on {joined(names)}." if names else ""


def _weakness(facts: Facts) -> str:
    """A sentence on why the model needs more labels before it is used, or an empty string."""
    for each in class_figures(facts):
        if (f1 := each["f1"]["estimate"]) is not None and f1 < WEAK_F1:
            return f"The F1 of {quoted(each['name'])} is only {whole_percent(f1)}."
    if not beats_majority(facts):
        return "The model is no more accurate than always guessing the commonest class."
    if (accuracy := facts["accuracy"]["estimate"]) < WEAK_ACCURACY:
        return f"About {whole_percent(1 - accuracy)} of the predictions are wrong."
    measured = {each["name"] for each in class_figures(facts) if each["f1"]["estimate"] is not None}
    if unmeasured := [quoted(name) for name in rare_classes(facts) if name not in measured]:
        return f"Nothing yet says how well the model finds {joined(unmeasured[:_MOST_NAMED])}."
    return ""
