"""What a report's facts say of single classes: which are rare, and how well each is found."""

from fewlabel.core.wording import counted
from fewlabel.report.facts import Facts, is_multilabel
from fewlabel.report.wording import one_line

_RARE_BELOW = 0.3  # of an even share


def class_figures(facts: Facts) -> list[Facts]:
    """The name, precision, recall and F1 of each class that was checked, weakest first."""
    columns = (facts[key] for key in ("classes", "precision", "recall", "class_f1"))
    rows = [
        {"name": each["name"], "precision": precision, "recall": recall, "f1": f1}
        for each, precision, recall, f1 in zip(*columns, strict=True)
        if recall["estimate"] is not None
    ]
    return sorted(rows, key=lambda row: (row["f1"]["estimate"] or 0, row["recall"]["estimate"]))


def class_nouns(facts: Facts) -> tuple[str, str]:
    """What to call a class, in the singular and the plural: a label, if a row may have several."""
    return ("label", "labels") if is_multilabel(facts) else ("class", "classes")


def counted_classes(facts: Facts) -> str:
    """Such as "3 classes" or "3 labels"."""
    return counted(len(facts["classes"]), *class_nouns(facts))


def rare_classes(facts: Facts) -> list[str]:
    """The names of the classes that are too rare for accuracy to show whether they are found."""
    bar = _RARE_BELOW / len(facts["classes"])
    return [each["name"] for each in facts["classes"] if (each["share"] or bar) < bar]


def beats_majority(facts: Facts) -> bool:
    """False if the model is known to be no more accurate than guessing the commonest class."""
    if (accuracy := facts["accuracy"]["estimate"]) is None or is_multilabel(facts):
        return True
    if facts["majority"]:
        return bool(accuracy > facts["majority"]["accuracy"] + 1e-9)
    return bool(accuracy > max(each["share"] or 0 for each in facts["classes"]))


def quoted(name: str) -> str:
    """A class's name, for use in a sentence."""
    return f'"{one_line(name, 40)}"'
