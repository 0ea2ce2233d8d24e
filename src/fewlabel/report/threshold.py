"""Which rows to accept without checking them, in plain words."""

from dataclasses import dataclass

from fewlabel.core.wording import counted
from fewlabel.report.classes import quoted
from fewlabel.report.facts import Facts
from fewlabel.report.wording import percent


@dataclass(frozen=True)
class Acceptance:
    """How many rows the threshold accepts, and what it promises. Or else, why there is none."""

    value: str
    meaning: str
    coverage: float | None = None


def acceptance_of(facts: Facts) -> Acceptance | None:
    """None for a run without classes, or with neither a threshold nor unlabeled rows."""
    threshold, failed = facts.get("threshold"), _failed_check(facts)
    if not threshold:
        reason = failed or "It takes some checked rows to find which are safe."
        return Acceptance("none yet", reason) if failed or facts.get("acceptance") else None
    positive = (facts["precision_check"] or {}).get("positive")
    which = "" if positive is None else f"the prediction {quoted(positive)} and "
    meaning = (
        f"At least {100 * threshold['precision']:g}% of them are right, at a 95% confidence level. "
        f"Each has {which}a confidence of {threshold['confidence']:g} or more. {failed}"
    )
    if not facts["acceptance"]:
        return Acceptance("the surest new rows", meaning.strip())
    return Acceptance(percent(threshold["coverage"]), meaning.strip(), threshold["coverage"])


def _failed_check(facts: Facts) -> str:
    """Why the precision last asked for has no threshold, or an empty string."""
    if not (check := facts.get("precision_check")) or check["passed"]:
        return ""
    found = (
        f"No threshold for {100 * check['precision']:g}% precision: the model was wrong on "
        f"{check['wrong']:,} of {counted(check['checked'], 'checked row')}."
    )
    if check["skipped"]:
        found += f" {counted(check['skipped'], 'skipped row')} had to count as wrong too."
    return found
