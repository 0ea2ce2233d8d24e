"""--metric, --positive and --scores."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewlabel import FewLabelClassifier, load

FIT = "fit tickets.csv --out run --encoder tfidf"


def read(path):
    return pd.read_csv(path, dtype={"id": str})


@pytest.fixture
def positive(fewlabel):
    """The only class that is still labeled in tickets.csv."""
    rows = read("tickets.csv")
    name = rows["label"].dropna().iloc[0]
    rows.assign(label=rows["label"].where(rows["label"] == name)).to_csv("tickets.csv", index=False)
    return name


def test_the_metric_is_kept_with_the_run(fewlabel):
    fewlabel(f"{FIT} --metric f1")
    assert json.loads(Path("run/fit.json").read_text())["options"]["metric"] == "f1"
    assert load("run").metric == "f1"
    assert "accuracy or f1" in fewlabel(f"{FIT} --metric auc", fails=True)
    generate = "fit tickets.csv --out texts --task generate --positive a"
    assert "--positive" in fewlabel(generate, fails=True)


def test_any_other_label_counts_as_the_rest(fewlabel, positive):
    fewlabel(f"{FIT} --positive {positive}")
    test, model = read("test.csv"), load("run")
    is_right = (model.predict(test) == positive) == (test["label"] == positive)
    assert model.score(test, test["label"]) == pytest.approx(is_right.mean())
    assert "Counted as wrong" not in fewlabel("evaluate run test.csv")
    accuracy = json.loads(Path("run/report.json").read_text())["accuracy"]["estimate"]
    assert accuracy == pytest.approx(is_right.mean(), abs=1e-3)

    fewlabel("audit run --size 10 --out audit.csv")
    read("audit.csv").assign(label="something else").to_csv("audit.csv", index=False)
    assert "Counted as wrong" not in fewlabel("audit run --answers audit.csv")


def test_minus_one_is_unlabeled_beside_a_positive_class():
    rows = np.random.default_rng(0).normal(size=(60, 3))
    rows[:20] += 6
    labels = np.r_[np.ones(8, int), np.full(52, -1)]
    model = FewLabelClassifier(positive=1).fit(rows, labels)
    assert model.classes_.tolist() == [0, 1]
    assert model.report_["input"]["labeled"] == 8


def test_scores_are_written_and_never_learned_from(fewlabel):
    fewlabel(FIT)
    fewlabel("predict run tickets.csv --out scored.csv --scores")
    model, scored = load("run"), read("scored.csv")
    scores = scored[[f"score_{name}" for name in model.classes_]]
    np.testing.assert_allclose(scores, model.predict_proba(read("tickets.csv")), atol=1e-4)

    scored.insert(1, "score_credit", np.random.default_rng(0).normal(size=len(scored)))
    scored.to_csv("scored.csv", index=False)
    fewlabel("fit scored.csv --out again --encoder tfidf")
    used = [column.name for column in load("again").model_.schema.columns]
    assert [name for name in used if name.startswith("score_")] == ["score_credit"]
