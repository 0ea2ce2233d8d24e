"""What a fit makes of its teachers' answers."""

import numpy as np
import pandas as pd
import pytest
from samples import hide
from sklearn.metrics import f1_score

import fewlabel
from fewlabel import FewLabelClassifier, FewLabelError
from fewlabel.data import inputs_from_python

NAMES = np.array(["ash", "birch", "cedar", "elm"])


def sectors(rows=600, seed=0):
    """Four classes without gaps between them, in two of eight columns. Few labels learn little."""
    values = np.random.default_rng(seed).normal(size=(rows, 8))
    truth = 2 * (values[:, 0] > 0) + (values[:, 1] > 0)
    return pd.DataFrame(values, columns=list("abcdefgh")), truth


X, TRUTH = sectors()
TEST, TEST_TRUTH = sectors(seed=1)
LABELS = np.where(hide(TRUTH, 4) >= 0, NAMES[TRUTH], None)


def noisy(share, seed=0):
    rng = np.random.default_rng(seed)
    return NAMES[np.where(rng.random(len(X)) < share, rng.integers(4, size=len(X)), TRUTH)]


def fit(labels=LABELS, **guesses):
    rows, options = X.assign(label=labels, **guesses), {"classes": NAMES, "effort": "fast"}
    return fewlabel.fit(rows, label="label", guesses=list(guesses), **options)


def accuracy(run):
    return np.mean(run.model.predict(TEST) == NAMES[TEST_TRUTH])


@pytest.fixture(scope="module")
def plain():
    return fit()


def test_guesses_lift_the_model_above_both_themselves_and_the_labels(plain):
    run = fit(old=noisy(0.4))
    assert accuracy(run) > max(accuracy(plain), np.mean(noisy(0.4) == NAMES[TRUTH])) + 0.03
    [teacher], labeled = run.report["teachers"], pd.notna(LABELS)
    assert (teacher["name"], teacher["answered"], teacher["checked"]) == ("old", 600, 16)
    assert teacher["accuracy"]["estimate"] == np.mean((noisy(0.4) == LABELS)[labeled])
    assert teacher["gain"] > 0
    assert "Teachers" in run.report.html()


def test_answers_are_part_of_the_pool_so_the_baseline_does_without_them():
    alone = FewLabelClassifier("labels-only", teacher=lambda rows: pytest.fail("It was asked."))
    assert "asks no teacher" in str(alone.fit(X, LABELS).report_)
    taught = FewLabelClassifier(effort="fast").fit(X, LABELS, guesses=noisy(0.4))
    baseline = taught.model_.baseline
    found = baseline.named(baseline.predict(inputs_from_python(TEST, baseline.schema)))
    assert np.mean(found == alone.predict(TEST)) > 0.9
    assert np.mean(found == taught.predict(TEST)) < 0.8


@pytest.mark.parametrize("guesses", [noisy(1.0), NAMES[(TRUTH + 1) % 4]], ids=["noise", "mixed up"])
def test_useless_guesses_are_ignored(plain, guesses):
    run = fit(old=guesses)
    assert np.mean(run.model.predict(TEST) == plain.model.predict(TEST)) > 0.98
    assert run.report["teachers"][0]["trusted"] == []
    assert "not used" in str(run.report)


def test_rules_for_one_class_each_add_up(plain):
    rules = {f"is_{name}": np.where(NAMES[TRUTH] == name, name, None) for name in NAMES[:3]}
    run = fit(**rules)
    assert [each["trusted"] for each in run.report["teachers"]] == [[0], [1], [2]]
    assert accuracy(run) > accuracy(plain) + 0.08


def test_guesses_stand_in_for_all_labels_unless_they_are_noise():
    run = fit(None, old=noisy(0.3))
    assert accuracy(run) > 0.8
    assert run.report["verdict"]["basis"] == "none"
    with pytest.raises(FewLabelError, match="No teacher's answers"):
        fit(None, old=noisy(1.0))


def test_a_capped_teacher_gets_the_same_rows_after_labels_are_added(plain):
    asked = []

    def oracle(rows):
        asked.append(set(rows["a"]))
        return NAMES[2 * (rows["a"] > 0) + (rows["b"] > 0)]

    more = np.where(np.arange(len(X)) < 3, NAMES[TRUTH], LABELS)
    for labels in (LABELS, more):
        model = FewLabelClassifier(teacher=oracle, teacher_rows=100, effort="fast").fit(X, labels)
    assert 80 <= len(asked[0]) <= 100
    assert asked[1] - asked[0] <= set(X["a"][:3])
    assert model.score(TEST, NAMES[TEST_TRUTH]) > accuracy(plain) + 0.08


def test_guesses_help_to_find_the_negatives_where_only_one_class_has_labels():
    rows = X.assign(label=np.where(hide(TRUTH, 15) == 0, "ash", None))
    rule, options = noisy(0.1), {"label": "label", "positive": "ash", "effort": "fast"}
    alone = fewlabel.fit(rows, **options)
    taught = fewlabel.fit(rows.assign(rule=rule), guesses="rule", **options)
    own, other = (
        f1_score(TEST_TRUTH == 0, r.model.predict(TEST) == "ash") for r in (taught, alone)
    )
    assert own > max(0.75, other + 0.08)
