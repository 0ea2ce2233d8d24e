import numpy as np
import pytest
from samples import hide
from sklearn.metrics import roc_auc_score

from fewlabel import FewLabelClassifier
from fewlabel.methods.base import Problem
from fewlabel.methods.geometry.space import Space


def clusters(sizes, apart=8.0, seed=0):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(truth), len(sizes) + 4))
    return apart * np.eye(len(sizes), len(sizes) + 4)[truth] + noise, truth


@pytest.mark.parametrize("foreign", [80, 600])
def test_foreign_rows_are_novel_unsure_and_grouped(foreign):
    vectors, truth = clusters([200, 200, 200, foreign])
    labels = np.where(truth < 3, hide(truth, 5), -1)
    fitted = FewLabelClassifier().fit(vectors, labels)
    new, kinds = clusters([100] * 4, seed=1)
    novelty, confidence = fitted.novelty(new), fitted.predict_proba(new).max(axis=1)
    assert roc_auc_score(kinds == 3, novelty) > 0.99
    assert np.mean(novelty[kinds == 3] > 1) > 0.75
    assert np.mean(novelty[kinds < 3] > 1) < 0.05
    assert confidence[novelty > 1].max() < 0.55 < np.median(confidence[kinds < 3])
    examples = fitted.report_["novel"]["groups"][0]["examples"]
    assert {truth[each["row"]] for each in examples} == {3}
    assert "unlike any labeled row" in str(fitted.report_)
    assert "Possible missing classes" in fitted.report_.html()


def test_foreign_rows_bend_the_classes_less_than_in_a_closed_set():
    vectors, truth = clusters([200, 200, 600])
    space, labels = Space(vectors, 0), np.where(truth < 2, hide(truth, 5), -1)
    labeled = np.flatnonzero(labels >= 0)
    weights = Problem(space, labeled, labels[labeled], open_set=True).row_weights
    assert weights[truth == 2].mean() < 0.6 < 0.95 < weights[truth < 2].mean()
    assert (Problem(space, labeled, labels[labeled]).row_weights == 1).all()


@pytest.mark.parametrize("sizes", [[300, 300, 300], [900, 100, 40]])
def test_a_clean_pool_is_left_whole_and_its_shares_are_found(sizes):
    vectors, truth = clusters(sizes, apart=4)
    fitted = FewLabelClassifier().fit(vectors, hide(truth, 5))
    assert np.mean(fitted.novelty(vectors) > 1) <= 0.05
    assert "unlike any labeled row" not in str(fitted.report_)
    shares = [each["share"] for each in fitted.report_["classes"]]
    np.testing.assert_allclose(shares, np.array(sizes) / sum(sizes), atol=0.08)


@pytest.mark.parametrize("method", ["auto", "labels-only", "supervised"])
def test_stated_shares_move_the_boundary(method):
    vectors, truth = clusters([150, 150], apart=1)
    fits = (FewLabelClassifier(method, shares={0: share}) for share in (0.05, 0.95))
    rare, common = (np.mean(f.fit(vectors, hide(truth, 5)).predict(vectors) == 0) for f in fits)
    assert common > rare + 0.1


def test_wrong_and_conflicting_labels_are_listed_and_kept():
    vectors, truth = clusters([100, 100, 100])
    labels = hide(truth, 8)
    wrong, twin = np.flatnonzero(labels == 0)[0], np.flatnonzero(labels == 1)[0]
    labels[wrong] = 2
    vectors, labels = np.vstack([vectors, vectors[twin]]), np.r_[labels, 0]
    fitted = FewLabelClassifier().fit(vectors, labels)
    listed = {
        (each["row"], each["given"], each["predicted"]) for each in fitted.report_["doubtful"]
    }
    assert listed == {(wrong, 2, 0), (300, 0, 1)}
    assert [each["rows"] for each in fitted.report_["conflicts"]] == [[twin, 300]]
    assert list(fitted.transduction_[labels >= 0]) == list(labels[labels >= 0])
    assert "2 doubtful labels, 1 conflicting duplicate" in str(fitted.report_)
