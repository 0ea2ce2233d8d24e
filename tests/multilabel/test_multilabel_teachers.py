"""Guesses and functions as teachers of several labels a row."""

import numpy as np
import pandas as pd
import pytest
from samples import quadrants

import fewlabel
from fewlabel.fitting.teachers.chat_prompt import labels_in_reply

NAMES = np.array([f"k{index}" for index in range(6)])
X, _, MARKS = quadrants(500, 0, 6)
TRUTH = [NAMES[row > 0].tolist() for row in MARKS]
ROWS = pd.DataFrame(X).add_prefix("x").assign(label=TRUTH[:12] + [None] * 488)
NOISY = MARKS ^ (np.random.default_rng(1).random(MARKS.shape) < 0.2)  # 80% right


def fitted(frame=ROWS, **options):
    run = fewlabel.fit(frame, **options)
    return run.model.score(ROWS[12:], TRUTH[12:]), run.report


def test_guesses_beat_both_themselves_and_the_labels_and_shuffled_ones_do_little_harm():
    guesses = [";".join(NAMES[row > 0]) or "none" for row in NOISY]
    alone, _ = fitted()
    taught, report = fitted(ROWS.assign(rule=guesses), guesses="rule")
    assert taught > max(alone, 0.8) + 0.05
    (teacher,) = report["teachers"]
    assert (teacher["answered"], len(teacher["trusted"])) == (500, 6)
    assert teacher["gain"] > 0
    assert "rule: micro-F1" in repr(report)
    assert fitted(ROWS.assign(rule=guesses[::-1]), guesses="rule")[0] > alone - 0.03


@pytest.mark.parametrize("form", [lambda m: m, lambda m: [set(NAMES[row > 0]) for row in m]])
def test_a_function_gives_marks_or_labels_and_sees_none_of_the_given_ones(form):
    def rule(rows):
        assert list(rows) == list(ROWS)[:-1]
        return form(NOISY[rows.index])

    frame = ROWS.drop(columns="label").join(pd.DataFrame(MARKS[:12], columns=NAMES))
    assert fitted(frame, label=list(NAMES), teacher=rule)[0] > 0.85


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("fees\n- Food, drink", [0, 1]),
        ("Labels: **fees**, card.", [1, 2]),
        ("None.", []),
        ("- None", []),
        ("?", None),
    ],
)
def test_labels_are_found_in_a_reply(reply, expected):
    assert labels_in_reply(reply, np.array(["Food, drink", "fees", "card"])) == expected


def test_the_estimator_takes_guesses_in_either_form_of_y():
    def scores(guesses=None):
        model = fewlabel.FewLabelMultiLabelClassifier().fit(X, ROWS["label"], guesses=guesses)
        return model.predict_proba(X)

    expected = scores([NAMES[row > 0].tolist() for row in NOISY])
    assert not np.allclose(expected, scores())
    for same in (NOISY, pd.DataFrame(NOISY, columns=NAMES).iloc[:, ::-1]):
        np.testing.assert_array_equal(scores(same), expected)


def test_a_fit_on_guesses_alone_does_not_claim_to_use_no_unlabeled_rows():
    frame = ROWS.assign(label=None, rule=TRUTH)
    _, report = fitted(frame, guesses="rule", classes=list(NAMES), task="multilabel")
    assert "Cannot estimate whether the unlabeled rows helped" in repr(report)
