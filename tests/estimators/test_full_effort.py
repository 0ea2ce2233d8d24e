"""The larger text encoder of full effort, and the second one that the labels may add."""

import shutil

import numpy as np
import pandas as pd
import pytest
from out_of_fold import out_of_fold_probabilities
from safetensors.numpy import load_file, save_file

from fewlabel import FewLabelClassifier, load
from fewlabel.encoders.pretrained import defaults
from fewlabel.encoders.text import TextEncoder
from fewlabel.export import predict
from fewlabel.fitting import second_encoder, text_models
from fewlabel.methods import Auto, LabelsOnly

SOME = "linear,label-spreading"
SMALL, LARGER, SECOND = "small:128", "larger:128", "second:128"


@pytest.fixture(scope="module")
def folder(tiny_text, tmp_path_factory):
    """Three tiny models. The larger one cannot tell the letters a, b and c apart."""
    folder = tmp_path_factory.mktemp("defaults")
    for name in ("small", "larger", "second"):
        shutil.copytree(tiny_text(), folder / name)
    weights = load_file(path := folder / "larger" / "model.safetensors")
    words = weights["embeddings.word_embeddings.weight"]
    words[6:8] = words[5]
    save_file(weights, path)
    return folder


@pytest.fixture(autouse=True)
def _tiny_defaults(folder, monkeypatch):
    for name, label in (("ENGLISH", SMALL), ("LARGER", LARGER), ("SECOND", SECOND)):
        monkeypatch.setattr(defaults, f"{name}_TEXT_MODEL", str(folder / label))
    monkeypatch.setattr(defaults, "_is_foreign", lambda text: False)
    monkeypatch.setattr(text_models, "FEWEST_LABELS", 30)


def rows(letters, labeled=45):
    """Texts whose class is one of these letters, their labels, and the truth."""
    rng, truth = np.random.default_rng(0), np.arange(120) % 3
    texts = [" ".join([letters[c]] * 4 + [*rng.choice(list("klmnopqr"), 4)]) for c in truth]
    return texts, np.where(np.arange(120) < labeled, truth, -1), truth


def encoders_of(fitted):
    return [encoder.label for encoder in fitted.model_.encoders]


def test_a_second_encoder_joins_where_it_helps_and_for_the_baseline_too(tmp_path):
    texts, labels, truth = rows("abc")
    fitted = FewLabelClassifier(Auto(SOME)).fit(texts, labels)
    assert encoders_of(fitted) == [LARGER, SECOND]
    assert np.mean(fitted.transduction_ == truth) > 0.95
    assert [each["name"] for each in fitted.report_["comparison"]["candidates"]] == SOME.split(",")
    fitted.save(tmp_path / "model")
    expected = fitted.predict_proba(texts)
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(texts), expected)
    fitted.export(tmp_path / "export")
    exported = [row["confidence"] for row in map(predict.Model(tmp_path / "export").predict, texts)]
    np.testing.assert_allclose(exported, expected.max(axis=1), atol=2e-3)

    alone = FewLabelClassifier(LabelsOnly("linear")).fit(texts, labels)
    fitted.model_ = fitted.model_.baseline
    np.testing.assert_allclose(fitted.predict_proba(texts), alone.predict_proba(texts), atol=1e-5)


def test_a_second_encoder_that_does_not_help_never_reads_the_pool(monkeypatch):
    read, encode = [], TextEncoder.encode

    def spy(encoder, inputs):
        read.append((encoder.label, len(inputs)))
        return encode(encoder, inputs)

    monkeypatch.setattr(TextEncoder, "encode", spy)
    fitted = FewLabelClassifier(Auto(SOME)).fit(*rows("xyz")[:2])
    assert encoders_of(fitted) == [LARGER]
    assert max(count for label, count in read if label == SECOND) == 45
    assert f"{SECOND}, was tried on the labels and left out" in str(fitted.report_)


def test_held_out_labels_do_not_choose_the_encoders_of_their_fold(monkeypatch):
    monkeypatch.setattr(second_encoder, "_LEAST_GAIN", 0.55)
    (texts, _, truth), folds, chosen = rows("abc"), np.arange(45) // 9, []

    def fit(labels):
        chosen.append(encoders_of(FewLabelClassifier(Auto(SOME)).fit(texts, [*labels, *[-1] * 75])))

    changed = np.where(folds == 0, (truth[:45] + 1) % 3, truth[:45])
    before, after = (
        out_of_fold_probabilities(monkeypatch, fit, y, folds) for y in (truth[:45], changed)
    )
    assert chosen == [[LARGER, SECOND], [LARGER]]
    assert (before[folds == 0].argmax(axis=1) == truth[:9]).all()
    # The pool is its own sample in another order, which moves the last digits.
    np.testing.assert_allclose(before[folds == 0], after[folds == 0], atol=1e-3)


def test_both_encoders_of_a_text_are_one_part_beside_pairs_and_columns():
    texts, labels, truth = rows("abc")
    frame = pd.DataFrame({"text": texts, "amount": np.random.default_rng(0).normal(size=120)})
    for given in (frame, list(zip(texts, texts[3:] + texts[:3], strict=True))):
        fitted = FewLabelClassifier(Auto(SOME)).fit(given, labels)
        assert {LARGER, SECOND} <= set(encoders_of(fitted))
        assert len(fitted.report_["comparison"]["candidates"]) == 2 * 3  # joined, and each part
        assert np.mean(fitted.transduction_ == truth) > 0.9


@pytest.mark.parametrize(
    ("options", "labeled", "expected"),
    [
        ({}, 12, [SMALL, LARGER]),
        ({"effort": "fast"}, 45, [SMALL]),
        ({"method": "linear"}, 45, [SMALL]),
        ({"method": LabelsOnly("linear", tune_below=0.01)}, 45, [SMALL]),
        ({"encoder": "tfidf"}, 45, ["tfidf"]),
    ],
)
def test_which_fits_get_the_larger_encoder(options, labeled, expected):
    fitted = FewLabelClassifier(**{"method": LabelsOnly("linear")} | options)
    assert encoders_of(fitted.fit(*rows("abc", labeled)[:2])) == expected


def test_a_time_limit_leaves_out_the_encoders_that_it_has_no_room_for(monkeypatch):
    monkeypatch.setattr(text_models, "encoding_seconds", lambda *_: 1.0)
    cases = {200: ([SMALL], LARGER), 400: ([LARGER], SECOND), 600: ([LARGER, SECOND], None)}
    for limit, (expected, left_out) in cases.items():
        fitted = FewLabelClassifier(LabelsOnly("linear"), time_limit=limit).fit(*rows("abc")[:2])
        assert encoders_of(fitted) == expected
        note = f"{left_out} was left out, since the time limit is too short"
        assert (note in str(fitted.report_)) == (left_out is not None)


@pytest.mark.parametrize(("missing", "expected"), [("LARGER", SMALL), ("SECOND", LARGER)])
def test_a_fit_goes_on_without_a_model_that_cannot_be_downloaded(missing, expected, monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.model_info", offline)
    monkeypatch.setattr(defaults, f"{missing}_TEXT_MODEL", "owner/model")
    with pytest.warns(UserWarning, match="Going on without the encoder owner/model.*no network"):
        fitted = FewLabelClassifier(LabelsOnly("linear")).fit(*rows("abc")[:2])
    assert encoders_of(fitted) == [expected]
    assert "owner/model was left out, since it could not be downloaded" in str(fitted.report_)
