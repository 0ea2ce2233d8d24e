from html.parser import HTMLParser

import numpy as np
import pytest

from fewlabel.data.dataset import Column, Inputs, Schema
from fewlabel.evaluation.assessment import Assessment


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_the_page_has_every_section_in_order(make_report):
    text = Parsed(make_report().html()).text
    titles = [
        "The model gets about 80% of the rows right",
        "Rows to accept without checking",
        "Next: ",
        "The unlabeled rows helped",
        "Precision, recall and F1 by class",
        "What gets confused",
        "Errors at each confidence",
        "Rows in each class",
        "Map of the rows",
        "Examples of each class",
        "Methods compared",
        "What was understood of the input",
    ]
    assert sorted(titles, key=text.index) == titles


def test_the_page_needs_nothing_from_outside(make_report):
    html = make_report().html()
    page = Parsed(html)
    assert not {"script", "link"} & set(page.tags)
    assert not {"src", "href"} & {name for name, _ in page.attributes}
    assert "url(" not in html
    assert "default-src 'none'" in html


def test_users_text_stays_text(make_report, tmp_path):
    odd = '"><marquee onstart=x>{{ 7 * 7 }}\x1b[2J\u202e\ud800'
    inputs = Inputs(Schema("text", [Column(odd, "text")]), 60, texts={odd: [odd] * 60})
    report = make_report(classes=[odd, "b", "c"], name=odd, inputs=inputs, input_notes=[odd])
    report.write(tmp_path)
    page = Parsed((tmp_path / "report.html").read_text("utf-8"))
    assert "marquee" not in page.tags
    assert r'"><marquee onstart=x>{{ 7 * 7 }}\x1b[2J\u202e\ud800' in page.text
    summary = str(report.reassessed(Assessment("none", notes=[odd])))
    assert r"\x1b[2J" in summary
    assert summary.replace("\n", "").isprintable()


def test_joiners_that_a_language_needs_are_kept(make_report):
    persian = "\u0645\u06cc\u200c\u0631\u0648\u0645"
    assert persian in make_report(classes=[persian, "b"]).html()


def test_a_notebook_gets_the_page_inside_a_frame(make_report):
    report = make_report()
    frame = Parsed(report._repr_html_())
    assert frame.tags == ["iframe"]
    assert dict(frame.attributes)["srcdoc"] == report.html()


def test_many_classes_list_pairs_instead_of_a_matrix(make_report):
    assert 'class="matrix' in make_report(classes=range(10)).html()
    many = make_report(classes=range(30), rows=120).html()
    assert 'class="matrix' not in many
    assert "Predicted as" in many


def test_a_thousand_classes_stay_bounded(make_report):
    report = make_report(classes=[f"class {index}" for index in range(1000)], rows=3000)
    assert len(report["classes"]) == 1000
    assert len(report.html()) < 300_000


def test_without_unlabeled_rows_their_sections_are_left_out(make_report):
    text = Parsed(make_report(labeled=60, baseline=None).html()).text
    assert "Errors at each confidence" not in text
    assert "Rows to accept" not in text
    assert "Examples of each class" not in text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("undecided", [False, True])
@pytest.mark.parametrize("values", [[0, 1, 2], [5, 5, 5], [0, np.nan, np.inf], [0, 1e30, -1e30]])
def test_tiny_inputs_give_a_page(make_report, tmp_path, class_count, undecided, values):
    even = np.full((class_count, class_count), 1 / class_count)
    report = make_report(
        classes=range(class_count),
        rows=class_count,
        baseline=None,
        vectors=np.array(values[:class_count])[:, None],
        probabilities=even if undecided else np.eye(class_count),
        assessment=Assessment("none"),
        candidates=[],
    )
    report.write(tmp_path)
    assert "Cannot estimate" in (tmp_path / "report.html").read_text("utf-8")
