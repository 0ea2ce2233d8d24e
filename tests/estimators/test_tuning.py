import pickle
import string

import numpy as np
import pytest
import torch
from samples import tickets

from fewlabel import FewLabelClassifier, load
from fewlabel.core.matrices import unit_rows
from fewlabel.encoders.pretrained import converted, text_model
from fewlabel.encoders.pretrained.text_engines import TorchText
from fewlabel.methods import Auto, LabelsOnly
from fewlabel.nn.training import tuning

SOME = "linear,svm,cluster"


@pytest.fixture
def quick(monkeypatch):
    """The tiny model needs a higher rate to learn its texts by heart."""
    monkeypatch.setattr(tuning, "_RATES", (6e-3, 6e-3))
    for name in ("_FEWEST_STEPS", "_USUAL_STEPS"):
        monkeypatch.setattr(tuning, name, 100)
    monkeypatch.setattr("fewlabel.nn.training.defaults.has_bfloat16", lambda device: False)


def names_of(fitted):
    return [each["name"] for each in fitted.report_["comparison"]["candidates"]]


def test_tuning_draws_classes_together_and_both_engines_agree(tiny_text, quick, monkeypatch):
    monkeypatch.setattr(converted, "LEAST_COSINE", 2.0)
    frame, truth = tickets(30)
    base, texts = text_model(f"{tiny_text()}:161"), frame["text"].tolist()
    tuned = tuning.tuned(base, texts, np.unique(truth, return_inverse=True)[1], seed=0)
    assert all(name.startswith("encoder.layer.1.") for name in tuned.changes)

    def closeness(vectors):
        centered = unit_rows(vectors - vectors.mean(axis=0))
        return (centered @ centered.T)[truth[:, None] == truth].mean()

    assert closeness(tuned.encode(texts)) > closeness(base.encode(texts)) + 0.1
    on_torch = TorchText(base.checked_folder(), base.size, tuned.changes).run(texts)
    torch.testing.assert_close(on_torch, tuned.encode(texts), atol=1e-3, rtol=1e-3)


def test_shuffled_labels_are_learned_by_heart_and_still_estimated_at_chance(tiny_text, quick):
    estimates = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        texts = [" ".join(rng.choice(list(string.ascii_lowercase), 4)) for _ in range(70)]
        labels = np.r_[rng.permutation(np.arange(40) % 2), [-1] * 30]
        fitted = FewLabelClassifier(Auto(SOME, tune_below=0.97), encoder=tiny_text())
        fitted.fit(texts, labels)
        tuned = fitted.model_.encoders[-1].model.encode(texts[:40])
        tuned -= tuned.mean(axis=0)
        assert ((tuned @ tuned[labels[:40] == 1].mean(axis=0) > 0) == labels[:40]).mean() >= 0.8
        scored = [fitted.report_, *fitted.report_["comparison"]["candidates"]]
        estimates.append([each["accuracy"]["estimate"] for each in scored])
    assert np.mean(estimates, axis=0).max() < 0.62


def test_the_baseline_is_tuned_too_and_a_saved_model_predicts_the_same(tiny_text, tmp_path):
    frame, _ = tickets(60)
    texts, options = frame["text"].tolist(), {"encoder": tiny_text()}
    auto = FewLabelClassifier(Auto(SOME, tune_below=1.01), **options).fit(texts, frame["label"])
    alone = FewLabelClassifier(LabelsOnly("linear,svm", tune_below=1.01), **options)
    alone.fit(texts, frame["label"])
    assert names_of(auto)[3:] == ["linear (tuned)", "svm (tuned)", "cluster (tuned)"]
    expected = auto.predict_proba(texts)
    auto.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(auto))):
        np.testing.assert_array_equal(copy.predict_proba(texts), expected)
    auto.model_ = auto.model_.baseline
    np.testing.assert_allclose(auto.predict_proba(texts), alone.predict_proba(texts), atol=1e-5)


def test_the_baseline_is_tuned_even_if_only_pool_methods_are_asked_for(tiny_text):
    frame, _ = tickets(60)
    fitted = FewLabelClassifier(Auto("cluster", tune_below=1.01), encoder=tiny_text())
    model = fitted.fit(frame["text"], frame["label"]).model_
    assert names_of(fitted) == ["cluster", "cluster (tuned)"]
    assert [view.name for view in model.baseline.predictor.preprocessors].count("tuned") == 2


def test_time_is_spent_only_at_full_effort_and_on_weak_features(tiny_text):
    frame, _ = tickets(60)

    def fit(tune_below=0.97, **options):
        classifier = FewLabelClassifier(
            Auto(SOME, tune_below=tune_below), encoder=tiny_text(), **options
        )
        return classifier.fit(frame["text"], frame["label"])

    assert len(names_of(fit(effort="fast"))) == 3
    hurried = fit(time_limit=0.01)
    assert "left out fine-tuning" in str(hurried.report_)
    assert len(hurried.model_.encoders) == 1
    assert len(names_of(fit(tune_below=0))) == 3
