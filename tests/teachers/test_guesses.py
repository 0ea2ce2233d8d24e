import numpy as np
import pandas as pd
import pytest
from samples import blobs, hide, tickets
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewlabel
from fewlabel import FewLabelClassifier, FewLabelError
from fewlabel.methods import Auto

TEXTS, LABELS = ["one", "two", "three", "four"], ["ham", "spam", None, None]
ALL, NAN = np.arange(4), [np.nan, np.nan]
QUICK = {"encoder": "tfidf", "method": Auto(candidates="linear,poisson")}


def test_guesses_are_matched_like_labels_and_the_rest_abstain(teacher_of):
    teacher, notes = teacher_of(TEXTS, LABELS, guesses=[" HAM", "eggs", None, "Spam."])
    np.testing.assert_array_equal(teacher.scores(ALL), [[1, 0], NAN, NAN, [0, 1]])
    assert any("1 guess" in note and "'eggs'" in note for note in notes)

    teacher, notes = teacher_of(TEXTS, [0, 1, None, None], guesses=np.array([1.0, -1, np.nan, 0]))
    np.testing.assert_array_equal(teacher.scores(ALL), [[0, 1], NAN, NAN, [1, 0]])
    assert not any("Left out" in note for note in notes)


def test_with_only_positive_labels_any_other_guess_means_the_rest(teacher_of):
    guesses = ["spam", "ham", "eggs", "?"]
    teacher, _ = teacher_of(TEXTS, ["spam", None, None, None], guesses=guesses, positive="spam")
    np.testing.assert_array_equal(teacher.scores(ALL), [[0, 1], [1, 0], [1, 0], NAN])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"guesses": "nope"}, "no column 'nope'"),
        ({"guesses": "code"}, "No value in column 'code'.*'7'.*classes are"),
        ({"guesses": "label"}, "never labels or inputs"),
        ({"guesses": "rule", "inputs": ["text", "rule"]}, "never labels or inputs"),
        ({"guesses": "rule", "method": "fixmatch"}, "fixmatch cannot use guesses"),
        ({"teacher": len, "method": "svm"}, "svm cannot use guesses or teachers"),
        ({"guesses": "rule", "task": "generate"}, "task generate cannot use"),
        ({"guesses": pd.Series(["a"])}, "guesses names columns"),
        ({"teacher": "rule"}, "is a column. Name it with --guesses"),
        ({"teacher": 3}, "A teacher must be"),
        ({"teacher": len, "teacher_rows": 0}, "from 1 up"),
    ],
)
def test_bad_options_are_refused(options, message):
    frame, truth = tickets(40)
    with pytest.raises(FewLabelError, match=message):
        fewlabel.fit(frame.assign(rule=truth, code=7), **options)


def test_guesses_are_no_input_and_are_hidden_from_whoever_labels(tmp_path):
    frame, truth = tickets(60)
    frame.assign(Rule=truth).to_csv(tmp_path / "rows.csv", index=False)
    fewlabel.fit(tmp_path / "rows.csv", guesses="rule", **QUICK).save(tmp_path / "run")
    run = fewlabel.open_run(tmp_path / "run")
    assert not any("Ignored" in note for note in run.report["notes"])
    assert run.predictions["given"].sum() == frame["label"].notna().sum()
    assert len(run.predict(frame[["text"]])) == 60
    rows = run.suggest(4)
    assert "Rule" not in rows
    assert "Rule" not in run.audit(5)
    run.add_labels(rows.assign(label=pd.Series(truth)))
    run.refit()
    assert run.model.get_params()["guesses"] == ["rule"]
    assert [column.name for column in run.model.model_.schema.columns] == ["text"]


def test_guesses_may_be_in_the_unlabeled_rows_alone():
    X, truth = blobs(60)
    frame = pd.DataFrame(X).add_prefix("x")
    labeled, pool = frame.assign(label=truth)[:12], frame.assign(old=truth)[12:]
    run = fewlabel.fit(labeled, unlabeled=pool, guesses="old", method=QUICK["method"])
    assert run.report["teachers"][0]["answered"] == 48
    assert run.predictions["old"].isna().sum() == 12


def test_guesses_that_are_also_a_column_of_x_are_no_feature():
    X, truth = blobs(60)
    frame = pd.DataFrame(X).add_prefix("x").assign(old=truth % 2)
    model = FewLabelClassifier("labels-only").fit(frame, hide(truth, 3), guesses=frame["old"])
    assert len(model.predict(frame.drop(columns="old"))) == 60


@pytest.mark.parametrize(
    "answers",
    [
        ["Spam", None],
        pd.Series(["spam", None], index=[7, 9]),
        [["spam"], []],
        np.array([[0, 1], NAN]),
        [[0, 1], None],
        pd.DataFrame({"spam": [1, None], "ham": [0, None]}),
        [{"spam": 1.0}, None],
    ],
)
def test_a_function_answers_with_classes_or_scores(teacher_of, answers):
    teacher, _ = teacher_of(TEXTS, LABELS, lambda rows: answers)
    np.testing.assert_array_equal(teacher.scores(np.array([3, 1])), [[0, 1], NAN])


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ("spam", "2 rows at once"),
        (None, "2 rows at once"),
        (["spam"], "1 answer for 2 rows"),
        (np.ones((2, 3)), r"shape \(2, 3\)"),
        ([[2, -1], [0, 1]], "below 0 or above 1"),
        ([{"eggs": 1}, None], "scores for 'eggs'"),
        (["a", "b"], "No value in the answers"),
    ],
)
def test_a_functions_faulty_answers_are_refused(teacher_of, answers, message):
    teacher, _ = teacher_of(TEXTS, LABELS, lambda rows: answers)
    with pytest.raises(FewLabelError, match=message):
        teacher.scores(np.array([3, 1]))


@pytest.mark.parametrize("X", [TEXTS, pd.Series(TEXTS), np.eye(4), sparse.csr_array(np.eye(4))])
def test_a_function_gets_the_rows_in_the_users_type(teacher_of, X):
    seen = []
    teacher, _ = teacher_of(X, LABELS, lambda rows: seen.append(rows) or ["ham", "ham"])
    teacher.scores(np.array([3, 1]))
    assert type(seen[0]) is type(X)
    assert np.shape(seen[0])[0] == 2


def test_a_function_sees_no_label_and_a_reopened_run_says_that_it_is_gone(tmp_path):
    frame, truth = tickets(90)

    def oracle(rows):
        assert list(rows.columns) == ["text"]
        return truth[rows.index]

    fewlabel.fit(frame, teacher=oracle, **QUICK).save(tmp_path / "run")
    run = fewlabel.open_run(tmp_path / "run")
    with pytest.warns(UserWarning, match="without the teacher function oracle"):
        assert any("not stored" in note for note in run.refit()["notes"])
    assert "function oracle" in [each["name"] for each in run.refit(teacher=oracle)["teachers"]]


def test_guesses_pass_through_pipelines_and_cross_validation():
    X, truth = blobs(90)
    unlabeled = FewLabelClassifier(Auto(candidates="linear,poisson"), classes=[0, 1, 2])
    piped = make_pipeline(StandardScaler(), unlabeled).fit(
        X, None, fewlabelclassifier__guesses=truth
    )
    assert piped.score(X, truth) > 0.9

    frame = pd.DataFrame(X).add_prefix("x").assign(old=truth)
    named = clone(unlabeled).set_params(guesses="old")
    assert cross_val_score(named, frame, hide(truth, 8), cv=2, error_score="raise").min() > 0.9


@pytest.mark.parametrize(
    "rule",
    [
        lambda rows, truth: truth.loc[rows.index].tolist(),
        lambda rows, truth: truth.loc[rows.index].sort_values(),
        lambda rows, truth: pd.Series(truth.loc[rows.index].tolist()),
    ],
)
def test_a_function_sees_the_frames_index_and_may_answer_by_it(rule):
    frame, truth = tickets(40)
    shuffled, truth = frame.sample(frac=1, random_state=0), pd.Series(truth)
    run = fewlabel.fit(shuffled, teacher=lambda rows: rule(rows, truth), **QUICK)
    assert run.report["teachers"][-1]["accuracy"]["estimate"] == 1


def test_a_function_that_expects_one_row_is_told_what_it_got(teacher_of):
    teacher, _ = teacher_of(TEXTS, LABELS, lambda text: text.lower())
    with pytest.raises(AttributeError, match="called with 4 rows at once, as one list"):
        teacher.scores(ALL)


@pytest.mark.parametrize(
    ("labels", "guesses", "positive"),
    [
        (["no", "yes"], [True, False], None),
        ([0, 1], ["Yes", "no"], None),
        (["spam", None], [1, 0], "spam"),
        (["no", None], [True, False], "no"),
        (["spam", None], ["**Spam**", '"ham"'], "spam"),
    ],
)
def test_guesses_may_say_yes_or_no_and_be_decorated(teacher_of, labels, guesses, positive):
    y, guesses = [*labels, None, None], [None, "?", *guesses]
    teacher, _ = teacher_of(TEXTS, y, guesses=guesses, positive=positive)
    np.testing.assert_array_equal(teacher.scores(ALL), [NAN, NAN, [0, 1], [1, 0]])


def test_a_note_says_why_a_copy_of_the_labels_teaches_nothing(teacher_of):
    assert any("on labeled rows" in note for note in teacher_of(TEXTS, LABELS, guesses=LABELS)[1])
