"""What a trained method's fit gives: baseline, verdict, teachers and saved models."""

import pickle
import shutil

import numpy as np
import pytest
import torch
from samples import blobs, hide, orders, stripes, tickets
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from fewlabel import FewLabelClassifier, FewLabelError, load
from fewlabel.data import inputs_from_python
from fewlabel.fitting.time_budget import TimeBudget
from fewlabel.methods import VAT, Distillation, FixMatch, NoisyStudent, Supervised
from fewlabel.nn.training import loop
from fewlabel.nn.training.checkpoints import Checkpoints
from fewlabel.nn.training.trainer import Trainer

BRIEF = {"steps": 4, "batch_size": 4, "unlabeled_batch_size": 4}


@pytest.fixture(scope="module")
def few():
    vectors, truth = blobs(spread=2.0)
    return vectors, hide(truth, 3), truth


def test_the_baseline_is_exactly_the_supervised_fit(few):
    vectors, labels, _ = few
    shared = {"steps": 20, "noise": 0.4}
    fitted = FewLabelClassifier(FixMatch(**shared)).fit(vectors, labels)
    twin = fitted.model_.baseline.predict(inputs_from_python(vectors, fitted.model_.schema))
    alone = FewLabelClassifier(Supervised(**shared)).fit(vectors, labels)
    np.testing.assert_array_equal(twin.probabilities, alone.predict_proba(vectors))
    report = fitted.report_
    assert (report["baseline"], report["verdict"]["basis"]) == ("supervised", "none")
    assert [bool(curve["mask_rate"]) for curve in report["training"]] == [True, False]
    assert report.html().count("<polyline") == 3


@pytest.mark.parametrize("method", [VAT(steps=60), Distillation(teacher="linear", steps=60)])
def test_plenty_of_labels_give_a_verdict_from_rows_that_trained_nothing(method, monkeypatch):
    rng, trained_on, learner = np.random.default_rng(0), [], Trainer.initial_state
    vectors, labels = rng.normal(size=(500, 200)), np.r_[np.arange(400) % 2, [-1] * 100]

    def spy(self, *arguments, **extras):
        trained_on.append((len(self.labels), len(self.inputs)))
        return learner(self, *arguments, **extras)

    monkeypatch.setattr(Trainer, "initial_state", spy)
    fitted = FewLabelClassifier(method).fit(vectors, labels)
    assert trained_on == [(320, 320), (320, 420)]
    assert fitted.score(vectors[:400], labels[:400]) > 0.75  # It has learned the noise by heart.
    low, high = fitted.report_["accuracy"]["interval"]
    assert low < 0.5 < high < 0.75
    assert fitted.report_["verdict"]["checked"] == 80


@pytest.mark.parametrize("kind", ["table", "image", "lstm", "tfidf", "text model", "vision model"])
def test_a_loaded_network_predicts_the_same(kind, tmp_path, tiny_text, tiny_image):
    texts, pictures = tickets(30)[0], (stripes(20)[0], hide(stripes(20)[1], 3))
    original = tmp_path / "original"
    if kind.endswith("model"):
        shutil.copytree(tiny_text() if kind == "text model" else tiny_image(), original)
    rows, labels, options = {
        "table": (orders(40)[0], hide(orders(40)[1], 3), {}),
        "image": (*pictures, {}),
        "lstm": (texts["text"], texts["label"], {"network": "lstm-8-8"}),
        "tfidf": (texts["text"], texts["label"], {"network": "head", "encoder": "tfidf"}),
        "text model": (texts["text"], texts["label"], {"network": original}),
        "vision model": (*pictures, {"network": original}),
    }[kind]
    fitted = FewLabelClassifier(FixMatch(**BRIEF), **options).fit(rows, labels)
    expected = fitted.predict_proba(rows)
    fitted.save(tmp_path / "model")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(rows), expected)
    shutil.rmtree(original, ignore_errors=True)
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(rows), expected)
    assert str(tmp_path) not in (tmp_path / "model" / "model.json").read_text()


def test_an_unreadable_picture_gets_no_prediction():
    images, truth = stripes(20)
    with pytest.warns(UserWarning, match="could not be read"):
        fitted = FewLabelClassifier(VAT(**BRIEF)).fit([*images, b"junk"], [*hide(truth, 3), -1])
    assert [label is None for label in fitted.transduction_] == [False] * 20 + [True]


def test_a_users_module_is_copied_gets_its_own_units_and_is_needed_to_load(few, tmp_path):
    vectors, labels, truth = few
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(6, 16), torch.nn.ReLU(), torch.nn.Linear(16, 3))
    before = module[0].weight.clone()
    fitted = clone(FewLabelClassifier(VAT(steps=80), network=module)).fit(vectors, labels)
    assert torch.equal(module[0].weight, before)
    trained = fitted.model_.encoders[0].networks[0].module
    direct = trained(torch.tensor(vectors, dtype=torch.float32)).argmax(1)
    np.testing.assert_array_equal(direct, fitted.predict(vectors))
    assert fitted.score(vectors, truth) > 0.8

    fitted.save(tmp_path / "model")
    loaded = load(tmp_path / "model", network=module)
    np.testing.assert_array_equal(loaded.predict_proba(vectors), fitted.predict_proba(vectors))
    with pytest.raises(FewLabelError, match="network=module"):
        load(tmp_path / "model")
    with pytest.raises(FewLabelError, match=r"shape \(rows, 6\).*\(rows, 3\).*\(2, 5\)"):
        FewLabelClassifier("vat", network=torch.nn.Linear(6, 5)).fit(vectors, labels)


def test_any_fitted_model_can_teach(few, tmp_path):
    vectors, labels, truth = few
    wrong = (truth + 1) % 3  # so that the student can only have it from its teacher
    FewLabelClassifier("linear").fit(vectors, wrong).save(tmp_path / "teacher")
    for teacher in (LogisticRegression().fit(vectors, wrong), tmp_path / "teacher"):
        student = clone(FewLabelClassifier(Distillation(teacher=teacher, steps=80, holdout=True)))
        assert student.fit(vectors, labels).score(vectors, wrong) > 0.95
        assert student.report_["verdict"]["basis"] == "none"
    for teacher, message in (
        ("nobody", "neither"),
        (LogisticRegression().fit(vectors, truth + 1), "classes"),
    ):
        with pytest.raises(FewLabelError, match=message):
            FewLabelClassifier(Distillation(teacher=teacher)).fit(vectors, labels)


def test_each_round_trains_a_new_student(few):
    method = NoisyStudent(rounds=2, teacher_network="mlp-1-16", **BRIEF)
    report = FewLabelClassifier(method).fit(*few[:2]).report_
    names = [curve["name"] for curve in report["training"]]
    assert names == ["teacher", "student 1", "student 2", "supervised"]


def test_a_time_limit_cuts_both_twins_alike_and_says_how_to_repeat_it(few, monkeypatch):
    run = loop.run
    monkeypatch.setattr(loop, "run", lambda *arguments: 0 * run(*arguments) + 1000.0)
    monkeypatch.setattr(TimeBudget, "left", 50_000.0)
    fitted = FewLabelClassifier("fixmatch", time_limit=1).fit(*few[:2])
    (steps,) = {curve["steps"][-1] for curve in fitted.report_["training"]}
    assert steps == 21  # 85% of the time, at 1,000 seconds a step for each twin
    assert f"--set steps={steps}" in fitted.report_["notes"][0]


def test_checkpoints_of_another_teacher_are_refused(few, tmp_path, monkeypatch):
    vectors, labels, truth = few
    monkeypatch.setattr(Checkpoints, "discard", lambda self: None)
    first, second = (
        FewLabelClassifier(
            Distillation(teacher=teacher, **BRIEF), checkpoints=tmp_path, resume=True
        )
        for teacher in (LogisticRegression().fit(vectors, y) for y in (truth, (truth + 1) % 3))
    )
    first.fit(vectors, labels)
    with pytest.raises(FewLabelError, match="other rows or settings"):
        second.fit(vectors, labels)


def test_a_pretrained_lstm_and_its_twin_keep_their_checkpoints_apart(tmp_path):
    frame, method = tickets(30)[0], Supervised(pretrain_steps=2, **BRIEF)
    fitted = FewLabelClassifier(method, network="lstm-8-8", checkpoints=tmp_path, resume=True)
    curves = fitted.fit(frame["text"], frame["label"]).report_["training"]
    assert [c["name"] for c in curves] == ["language model of supervised", "supervised", "baseline"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["table", "gray"])
def test_a_users_module_fits_both_twins(kind):
    layers, (rows, truth) = [torch.nn.LazyLinear(2)], orders(60)
    if kind == "gray":
        layers, (rows, truth) = [torch.nn.Conv2d(3, 2, 32), torch.nn.Flatten()], stripes(20)
    fitted = FewLabelClassifier(VAT(**BRIEF), network=torch.nn.Sequential(*layers))
    with torch.no_grad():
        model = fitted.fit(rows, hide(truth, 2)).model_
    own, twin = (each.encoders[0].blueprint.feed.shape for each in (model, model.baseline))
    assert own == twin
