import pytest

from fewlabel.evaluation.assessment import Assessment, Estimate
from fewlabel.report.wording import percent, roughly


@pytest.mark.parametrize(
    ("gain", "outcome", "headline", "first_step"),
    [
        ((0.02, 0.1), "helped", "The unlabeled rows helped", "run.audit(precision=0.95)"),
        ((-0.1, -0.02), "hurt", "The unlabeled rows hurt", "Repeat the fit with method="),
        ((-0.05, 0.1), "inconclusive", "It is not yet clear", "run.audit(precision=0.95)"),
        ((-0.004, 0.006), "inconclusive", "little or no difference", "run.audit(precision=0.95)"),
    ],
)
def test_page_and_terminal_give_the_same_verdict(
    make_report, make_assessment, gain, outcome, headline, first_step
):
    report = make_report(rows=300, assessment=make_assessment(gain=gain))
    assert report["verdict"]["outcome"] == outcome
    for form in str(report), report.html():
        assert form.index("gets about 80% of") < form.index(first_step) < form.index(headline)
        assert "95% interval 70.0% to 85.0%" in form
    assert len(str(report).splitlines()) <= 11


@pytest.mark.parametrize(
    ("changes", "reason"),
    [({"method": "linear"}, "labeled rows alone"), ({"labeled": 60}, "Every row has a label")],
)
def test_without_a_baseline_there_is_no_gain(make_report, make_assessment, changes, reason):
    fitted = make_report(baseline=None, **changes)
    for report in fitted, fitted.reassessed(make_assessment(basis="test")):
        verdict = report["verdict"]
        assert verdict["outcome"] == "inconclusive"
        assert (verdict["gain"], verdict["interval"]) == (None, None)
        assert "No unlabeled rows were used." in str(report)
        assert reason in report.html()


def test_without_a_basis_the_report_says_why_it_cannot_estimate(make_report):
    reason = "Each class has one label."
    report = make_report(labeled=3, assessment=Assessment("none", notes=[reason]), candidates=[])
    assert report["accuracy"] == {"estimate": None, "interval": None}
    for form in str(report), report.html():
        assert "cannot estimate" in form.lower()
        assert reason in form
        assert "Label more rows of each class" in form


def test_a_weak_model_is_improved_before_it_is_used(make_report, make_assessment):
    report = make_report(assessment=make_assessment(accuracy=0.69))
    assert "Next: Label more rows" in str(report)
    assert "weakest on &#34;billing&#34;." in report.html()


def test_a_wide_interval_is_not_passed_off_as_one_figure(make_report):
    report = make_report(assessment=Assessment("cross-validation", 6, Estimate(0.8, (0.4, 0.96))))
    assert str(report).startswith("The model gets somewhere from 40% to 96% of the rows right.")


def test_rounding_never_claims_all_or_none():
    shares = [0, 0.0001, 0.5, 0.9999, 1]
    assert [percent(share) for share in shares] == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]


def test_a_share_near_either_end_reads_as_a_sentence():
    assert [*map(roughly, (0.002, 0.8, 0.998))] == ["under 1%", "about 80%", "over 99%"]
