"""The report object: one dict of facts, from which every form is rendered."""

import copy
import html
import json
from pathlib import Path
from typing import Any, NoReturn

from fewlabel.core.errors import FewLabelError
from fewlabel.core.outputs import output_file
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.text_metrics import TextMetrics
from fewlabel.report.facts import FORMAT, Facts, assessment_facts, overlap_facts
from fewlabel.report.terminal import summary

HTML_FILE = "report.html"
JSON_FILE = "report.json"


class Report:
    """What a fit found. Prints short, shows as a page in a notebook, and indexes like its JSON."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts

    def __getitem__(self, key: str) -> Any:
        return self.facts[key]

    def __contains__(self, key: str) -> bool:
        return key in self.facts

    def __repr__(self) -> str:
        return summary(self.facts)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        return (
            f'<iframe title="fewlabel report" sandbox srcdoc="{html.escape(self.html())}" '
            'style="width:100%;height:720px;border:1px solid #d9dde3;resize:vertical"></iframe>'
        )

    def html(self) -> str:
        """The whole report as one page that needs no other file."""
        from fewlabel.report.page import render  # Jinja is slow to import

        return render(self.facts)

    def write(self, folder: Path | str) -> None:
        """Write report.html and report.json into `folder`."""
        folder = Path(folder)
        with output_file(folder / JSON_FILE) as data, output_file(folder / HTML_FILE) as page:
            data.write_text(json.dumps(self.facts, indent=2, allow_nan=False) + "\n", "utf-8")
            page.write_text(self.html(), "utf-8")

    @classmethod
    def read(cls, folder: Path | str) -> "Report":
        """Read what `write` left in `folder`."""
        path = Path(folder) / JSON_FILE
        cure = "Fit again to make a new one."
        try:
            report = cls(json.loads(path.read_bytes(), parse_constant=_refuse))
            version = report["format"]
            if version == FORMAT:
                report.html()  # the page uses every fact, so this finds any that is damaged
                return report
        except OSError as error:
            raise FewLabelError(f"Cannot read {path}: {error.strerror}. {cure}") from error
        except Exception as error:
            raise FewLabelError(f"The report {path} is damaged. {cure}") from error
        raise FewLabelError(
            f"The report {path} has format {version!r}, and this fewlabel reads format {FORMAT}. "
            "Upgrade fewlabel, or fit again."
        )

    def reassessed(self, assessment: Assessment | TextMetrics) -> "Report":
        """A copy with the verdict and the other figures of another assessment."""
        if isinstance(assessment, TextMetrics):
            assessed = overlap_facts(assessment, self["baseline"])
        else:
            assessed = assessment_facts(assessment, self["baseline"], len(self["classes"]))
            if self["uses_baseline"]:
                assessed["accuracy"] = dict(assessed["baseline_accuracy"])
        return Report(copy.deepcopy(self.facts) | assessed)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
