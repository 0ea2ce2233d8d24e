"""Where a fit lives, which decides how a report names its predictions and spells its advice."""

import os
import shlex
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path


class Place:
    """A run in memory. The methods give the Python code for each step."""

    has_columns = True  # whether its predictions are a table
    after_audit = "Fill in the blank labels, then call run.add_answers(rows)."
    after_suggest = "Fill in the blank labels, then call run.add_labels(rows) and run.refit()."
    where = ""  # in which folder to run the commands

    @property
    def predictions(self) -> str:
        return "run.predictions"

    @property
    def has_test(self) -> bool:
        """Whether the test rows that the run was scored on can be named."""
        return False

    def on_page(self) -> "Place":
        """The same place as a page may name it, since pages are forwarded."""
        return self

    def audit(self, size: int | None = None, precision: float | None = None) -> str:
        given = {"size": size, "precision": precision}
        return f"rows = run.audit({', '.join(f'{k}={v}' for k, v in given.items() if v)})"

    def suggest(self, of_class: str | None = None) -> str:
        return f"rows = run.suggest(50{f', of_class={of_class!r}' if of_class else ''})"

    def evaluate(self, precision: float | None = None) -> str:
        return f"run.evaluate(test_rows{f', precision={precision}' if precision else ''})"

    def predict(self) -> str:
        return "run.predict(new_rows)"

    def argument(self, name: str, value: str) -> str:
        """How a fit is given this option."""
        return f"{name}={value!r}"


class InEstimator(Place):
    """A fitted estimator. It keeps no rows, so more labels take a run."""

    has_columns = False
    _RUN = 'run = fewlabel.fit(frame, label="label")  # your rows and labels, as a DataFrame\n'

    @property
    def predictions(self) -> str:
        return "model.transduction_"

    def audit(self, size: int | None = None, precision: float | None = None) -> str:
        return self._RUN + super().audit(size, precision)

    def suggest(self, of_class: str | None = None) -> str:
        return self._RUN + super().suggest(of_class)

    def evaluate(self, precision: float | None = None) -> str:
        return "model.score(X_test, y_test)"

    def predict(self) -> str:
        return "model.predict(X_new)"


@dataclass(frozen=True)
class InFolder(Place):
    """A run folder. The methods give shell commands, whose files lie beside the folder.

    Attributes
    ----------
    path : the folder, as the user named it.
    file : the name of its predictions.
    test : the test rows that it was last scored on, if known.
    start : the folder that `path` and `test` are named from.
    """

    path: Path
    file: str
    test: Path | None = None
    start: Path = Path()
    where: str = ""

    after_audit = "Fill in the file that this command writes. It says how to pass that back."
    after_suggest = "Fill in the file that this command writes. It says how to fit with that."

    @property
    def predictions(self) -> str:
        return str(self.path / self.file)

    @property
    def has_test(self) -> bool:
        return self.test is not None

    def on_page(self) -> "InFolder":
        """Named from the folder that holds the run, which hides the rest and outlasts a move."""
        path, test = _absolute(self.path), self.test and _absolute(self.test)
        test = test.relative_to(path.parent) if test and test.parent == path.parent else None
        where = f'In the folder that holds "{path.name}":'
        return InFolder(Path(path.name), self.file, test, path.parent, where)

    def audit(self, size: int | None = None, precision: float | None = None) -> str:
        return self._command("audit", precision=precision, size=size, out=self._free("audit"))

    def suggest(self, of_class: str | None = None) -> str:
        return self._command("suggest", **{"class": of_class}, out=self._free("suggested"))

    def evaluate(self, precision: float | None = None) -> str:
        return self._command("evaluate", self.test or Path("your-test.csv"), precision=precision)

    def predict(self) -> str:
        return self._command("predict", Path("your-new-rows.csv"), out=self._free("predicted"))

    def argument(self, name: str, value: str) -> str:
        return shlex.join([f"--{name}", value])

    def _command(self, name: str, *files: Path, **options: object) -> str:
        words = ["fewlabel", name, *map(_word, (self.path, *files))]
        for option, value in options.items():
            if value:
                words += [f"--{option}", _word(value)]
        return shlex.join(words)

    def _free(self, stem: str) -> Path:
        """A file beside the run that does not exist yet."""
        beside = self.path / ".." if self.path.name in ("", "..") else self.path.parent
        names = chain([stem], (f"{stem}-{number}" for number in count(2)))
        paths = (beside / f"{name}.csv" for name in names)
        return next(path for path in paths if not os.path.lexists(self.start / path))


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  # Path.resolve would follow links.


def _word(value: object) -> str:
    """A path that starts with a dash would be read as an option."""
    return f"./{value}" if isinstance(value, Path) and str(value).startswith("-") else str(value)
