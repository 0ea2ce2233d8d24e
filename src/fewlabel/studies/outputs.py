"""The files of a study."""

import html
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.outputs import claim_folder, folder_kind, is_vacant, output_file, remove_output
from fewlabel.core.progress import printable
from fewlabel.report.page import templates
from fewlabel.report.report import HTML_FILE
from fewlabel.studies.summaries import Summary, Table

RESULTS, _TRIALS = "results.csv", "trials.csv"
_KIND = "study"
_OLDER_MARK = ".fewlabel-study"
_LATEX = {c: f"\\{c}" for c in "#$%&_{}"} | {"±": r"$\pm$", "\\": r"\textbackslash{}"}
_LATEX |= {"^": r"\^{}", "~": r"\~{}", "<": r"$<$", ">": r"$>$"}


@dataclass(frozen=True, repr=False)
class Study:
    """The result of `fewlabel.study`. It prints as its tables and its finding.

    Attributes
    ----------
    finding : str
        The conclusion, in a sentence.
    results : DataFrame
        A row for each fit that was tested, as in `results.csv`.
    trials : DataFrame
        A row for each tuning trial, as in `trials.csv`.
    notes : list of str
        How the study was run, and what it left out.
    """

    kind: str
    name: str
    summary: Summary
    results: pd.DataFrame  # a row for each fit that was tested
    trials: pd.DataFrame  # and for each tuning trial
    notes: list[str]

    @property
    def finding(self) -> str:
        return self.summary.finding

    def __repr__(self) -> str:
        return printable("\n\n".join([*map(_markdown, self.summary.tables), self.finding]))

    def write(self, folder: Path) -> None:
        """Write the tables, the chart and the page."""
        tables, charts = self.summary.tables, self.summary.charts
        has_trials, chart = len(self.trials) > 0, templates().get_template("chart.svg")
        files = {
            RESULTS: self.results.to_csv(index=False, lineterminator="\n"),
            "table.md": "\n\n".join(map(_markdown, tables)) + "\n",
            "table.tex": "\n".join(map(_latex, tables)),
            HTML_FILE: templates().get_template("study.html").render(study=self),
            "chart.svg": "".join(chart.render(chart=each) for each in charts),
            _TRIALS: self.trials.to_csv(index=False, lineterminator="\n") if has_trials else "",
        }
        for name, content in files.items():
            if not content:
                remove_output(folder / name)
                continue
            with output_file(folder / name) as draft:
                draft.write_text(content, "utf-8")


def claim(folder: Path) -> None:
    """Mark a folder as a study's, or refuse it if it holds something else."""
    if not (is_vacant(folder) or folder_kind(folder) == _KIND or (folder / _OLDER_MARK).is_file()):
        raise FewLabelError(
            f"{folder} exists and is not a fewlabel study, so it is left alone. Name a new folder."
        )
    claim_folder(folder, _KIND)


def _markdown(table: Table) -> str:
    def escaped(cell: str) -> str:
        return re.sub(r"[\\|*_`\[]", r"\\\g<0>", html.escape(cell, quote=False))

    rows = [list(map(escaped, row)) for row in (table.header, *table.rows)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
    return f"{table.title}:\n\n" + "\n".join(lines)


def _latex(table: Table) -> str:
    def escaped(cell: str) -> str:
        return "".join(_LATEX.get(letter, letter) for letter in cell)

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in (table.header, *table.rows))
    columns = "l" + "r" * (len(table.header) - 1)
    return "\n".join(
        [
            *(r"\begin{table}", r"\centering", rf"\caption{{{escaped(table.title)}}}"),
            *(rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline"),
            *(r"\end{tabular}", r"\end{table}", ""),
        ]
    )
