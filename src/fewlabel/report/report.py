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
from fewlabel.report.facts import (
    FORMAT,
    Facts,
    by_class_facts,
    f1_facts,
    overlap_facts,
    verdict_facts,
)
from fewlabel.report.places import Place
from fewlabel.report.stored import from_format_1, is_whole
from fewlabel.report.terminal import summary

HTML_FILE = "report.html"
JSON_FILE = "report.json"


class Report:
    """What a fit found. Prints short, shows as a page in a notebook, and indexes like its JSON."""

    def __init__(self, facts: Facts, place: Place | None = None) -> None:
        self.facts, self.place = facts, place or Place()

    def at(self, place: Place) -> "Report":
        """The same report, with advice for a fit that lives in `place`, which is never stored."""
        return Report(self.facts, place)

    def __getitem__(self, key: str) -> Any:
        return self.facts[key]

    def __contains__(self, key: str) -> bool:
        return key in self.facts

    def __repr__(self) -> str:
        return summary(self.facts, self.place)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        return (
            f'<iframe title="fewlabel report" sandbox srcdoc="{html.escape(self.html())}" '
            'style="width:100%;height:720px;border:1px solid #d9dde3;resize:vertical"></iframe>'
        )

    def html(self) -> str:
        """The whole report as one page that needs no other file."""
        from fewlabel.report.page import render  # Jinja is slow to import

        return render(self.facts, self.place.on_page())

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
            facts = json.loads(path.read_bytes(), parse_constant=_refuse)
            if facts["format"] == 1:
                facts = from_format_1(facts)
            if facts["format"] != FORMAT:
                raise FewLabelError(
                    f"The report {path} has format {facts['format']!r}, and this fewlabel reads "
                    f"formats 1 to {FORMAT}. Upgrade fewlabel, or fit again."
                )
            if is_whole(facts):
                return cls(facts)
        except FewLabelError:
            raise
        except OSError as error:
            raise FewLabelError(f"Cannot read {path}: {error.strerror}. {cure}") from error
        except (ValueError, KeyError, TypeError, RecursionError):
            pass  # not JSON, or without the keys that say what kind of report it is
        raise FewLabelError(f"The report {path} is damaged. {cure}")

    def reassessed(self, assessment: Assessment | TextMetrics) -> "Report":
        """A copy with the verdict and the other figures of another assessment.

        If that has no figures by class, as with an audit, those of the same model stay.
        """
        facts, baseline = copy.deepcopy(self.facts), self["baseline"]
        if isinstance(assessment, TextMetrics):
            return Report(facts | overlap_facts(assessment, baseline))
        facts |= verdict_facts(assessment, baseline)
        facts |= f1_facts(assessment, baseline, facts.get("task"))
        if uses_baseline := facts["uses_baseline"]:
            scores = (key for key in ("accuracy", "f1", "macro_f1") if key in facts)
            facts |= {key: dict(facts[f"baseline_{key}"]) for key in scores}
        if assessment.recall or facts["class_evidence"]["of_baseline"] != uses_baseline:
            facts |= by_class_facts(assessment, len(facts["classes"]), uses_baseline)
        return Report(facts)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
