"""The threshold for accepting rows, or why there is none, in plain words."""

from fewlabel.core.wording import counted
from fewlabel.report.classes import quoted
from fewlabel.report.facts import Facts
from fewlabel.report.wording import percent


def accepted_rows(facts: Facts) -> str:
    """Which rows the threshold accepts and what it promises, or an empty string."""
    if not (threshold := facts.get("threshold")):
        return ""
    positive = (facts["precision_check"] or {}).get("positive")
    which = "those" if positive is None else f"those predicted as {quoted(positive)}"
    return (
        f"{percent(threshold['coverage'])} of the unlabeled rows: {which} with a confidence of "
        f"{threshold['confidence']:g} or more. At least {100 * threshold['precision']:g}% of such "
        "rows are right, with 95% confidence"
    )


def missing_threshold(facts: Facts) -> str:
    """Why the precision last asked for has no threshold and what would help, or an empty string."""
    if not (check := facts.get("precision_check")) or check["passed"]:
        return ""
    found = (
        f"for {100 * check['precision']:g}% precision: the model was wrong on {check['wrong']:,} "
        f"of {counted(check['checked'], 'checked row')}. "
    )
    if check["skipped"]:
        found += f"{counted(check['skipped'], 'skipped row')} had to count as wrong too. "
    if (needed := check["rows_needed"]) is None:
        return found + "More checking is unlikely to help: improve the model, or ask for less"
    if needed == 0:
        return found + "Label those, and pass the answers again"
    return found + (
        f"At that rate, {needed:,} more labels would give one: "
        f"fewlabel audit RUN --precision {check['precision']:g} --size {needed} --out FILE"
    )
