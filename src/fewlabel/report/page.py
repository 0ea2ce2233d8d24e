"""Renders the facts as one self-contained HTML page."""

import re
from functools import cache, partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fewlabel.core.progress import printable
from fewlabel.core.wording import counted
from fewlabel.report import charts, curves, wording
from fewlabel.report.advice import next_step
from fewlabel.report.checks import MOST_SHOWN
from fewlabel.report.classes import class_figures, class_nouns, counted_classes
from fewlabel.report.facts import MAX_CLASSES_SHOWN, Facts, column, generates, is_multilabel
from fewlabel.report.places import Place
from fewlabel.report.scatter import scatter_of
from fewlabel.report.teachers import teacher_use
from fewlabel.report.threshold import acceptance_of
from fewlabel.report.verdict import evidence, verdict_of

# Spaces and joiners do not count as printable, but Persian, Hindi and emoji need them.
_NOT_SPACING = re.compile(r"[^\s\u200c\u200d]+")


def render(facts: Facts, place: Place) -> str:
    """The page's HTML."""
    verdict, of_classes = verdict_of(facts), {}
    if not generates(facts):
        names = [each["name"] for each in facts["classes"]]
        noun, nouns = class_nouns(facts)
        of_classes = {
            "names": names,
            "noun": noun,
            "nouns": nouns,
            "counted_classes": counted_classes(facts),
            "tags": charts.class_tags(facts),
            "class_figures": class_figures(facts),
            "class_evidence": evidence(facts, "class_evidence"),
            "scatter": scatter_of(facts),
        }
    return (
        templates()
        .get_template("page.html")
        .render(
            facts=facts,
            verdict=verdict,
            step=next_step(facts, verdict, place),
            accepted=acceptance_of(facts),
            place=place,
            column=partial(column, facts),
            generates=generates(facts),
            is_multilabel=is_multilabel(facts),
            **of_classes,
        )
    )


@cache
def templates() -> Environment:
    """The templates of reports and studies, which escape whatever they are given."""
    environment = Environment(
        loader=PackageLoader("fewlabel.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,  # each template is rendered once, so folding constants only costs time
    )
    environment.globals.update(charts=charts, curves=curves, teacher_use=teacher_use)
    environment.globals.update(max_classes=MAX_CLASSES_SHOWN, most_shown=MOST_SHOWN)
    environment.filters.update(
        percent=wording.percent,
        whole_percent=wording.whole_percent,
        whole_span=lambda interval: wording.span(interval, wording.whole_percent),
        score=lambda share, signed: (wording.points if signed else wording.score)(share),
        counted=counted,
        one_line=wording.one_line,
        visible=_visible,
        thousands="{:,}".format,
    )
    return environment


def _visible(value: object) -> object:
    """Spell out control characters, which could hide or reorder the text around them."""
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return _NOT_SPACING.sub(lambda word: printable(word[0]), value)
    return value
