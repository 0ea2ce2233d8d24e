"""How the labeling page stores a row's label as one text."""

from collections.abc import Iterable
from typing import Any

from fewlabel.data.labels.multilabel.forms import set_text, written_list
from fewlabel.data.values.cells import cell_text, spelling_key


class OneClass:
    """The text is the name of a class."""

    is_multilabel = False

    def names(self, text: str) -> list[str]:
        """Return the classes in a stored text."""
        return [text]

    def text(self, names: Iterable[str]) -> str:
        """Undo `names`."""
        return next(iter(names))

    def of_prediction(self, prediction: Any) -> str:
        """Return the text for one of `Model.named`."""
        return cell_text(prediction)

    def has(self, text: str, name: str) -> bool:
        """Return whether a stored text has this class, in any spelling."""
        return spelling_key(name) in map(spelling_key, self.names(text))

    def renamed(self, text: str, old: str, new: str) -> str:
        """Return the text with `new` in place of the class `old`."""
        return self.text(
            new if spelling_key(n) == spelling_key(old) else n for n in self.names(text)
        )


class SeveralLabels(OneClass):
    """The text is a sorted JSON list, so that equal sets have equal texts."""

    is_multilabel = True

    def names(self, text: str) -> list[str]:
        return [text] if (names := written_list(text)) is None else names

    def text(self, names: Iterable[str]) -> str:
        return set_text(sorted(set(names)))

    def of_prediction(self, prediction: Any) -> str:
        return self.text(map(cell_text, prediction))


def form_of(task: str) -> OneClass:
    """Return the form for the labels of a task."""
    return SeveralLabels() if task == "multilabel" else OneClass()
