"""Picture-and-text models as default encoders and as teachers, with a tiny CLIP that can see."""

import shutil

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from PIL import Image
from samples import hide

import fewlabel
from fewlabel import FewLabelClassifier, FewLabelError, FewLabelMultiLabelClassifier
from fewlabel.encoders.image import ImageEncoder
from fewlabel.encoders.pretrained import image_model
from fewlabel.fitting import picture_models
from fewlabel.methods import Auto
from fewlabel.workflow.on_files import fit_run
from fewlabel.workflow.options import FitOptions


def tinted(rows, seed):
    """Noisy pictures that are mostly green (0) or red (1)."""
    truth = np.arange(rows) % 2
    tints = np.array([[0, 150, 0], [150, 0, 0]])[truth][:, None, None]
    return np.uint8(tints + np.random.default_rng(seed).integers(100, size=(rows, 8, 8, 3))), truth


PICTURES, TRUTH = tinted(60, seed=0)
NAMES = np.array(["green", "red"], dtype=object)
QUICK = {"candidates": "linear,label-spreading"}
SMALL, BOTH = ["small:32"], ["small:32", "clip:32"]


@pytest.fixture(scope="module")
def models(tiny_image, tmp_path_factory):
    """Its `clip` has a text tower that is turned so that the names point at their colors."""
    root = tmp_path_factory.mktemp("models")
    shutil.copytree(tiny_image(), root / "small")
    encoder = ImageEncoder(image_model(str(shutil.copytree(tiny_image("clip"), root / "clip"))))
    vectors = encoder.model.encode(list(PICTURES))
    ways = encoder.encode_names(NAMES).values[1], (2 * TRUTH - 1) @ vectors
    normal = np.subtract(*(way / np.linalg.norm(way) for way in ways))
    reflection = np.eye(len(normal)) - 2 * np.outer(normal, normal) / (normal @ normal)
    weights = safetensors.numpy.load_file(path := root / "clip/model.safetensors")
    weights["text_projection.weight"] = np.float32(reflection @ weights["text_projection.weight"])
    safetensors.numpy.save_file(weights, path, {"format": "pt"})
    return root


@pytest.fixture(autouse=True)
def _defaults(models, monkeypatch):
    monkeypatch.setattr(picture_models, "DEFAULT_IMAGE_MODEL", str(models / "small"))
    monkeypatch.setattr(picture_models, "PICTURE_AND_TEXT_MODEL", str(models / "clip"))


def fit(labels=None, names=True, **options):
    return FewLabelClassifier(Auto(**QUICK, names=names), **options).fit(PICTURES, labels)


def few(names=NAMES):
    return np.where(hide(TRUTH, 5) < 0, None, names[TRUTH])


def encoders(fitted):
    return [encoder.label for encoder in fitted.model_.encoders]


@pytest.mark.parametrize("method", ["auto", "labels-only"])
@pytest.mark.filterwarnings("ignore:The saved model holds")
def test_pictures_need_no_labels(method, tmp_path):
    fitted = FewLabelClassifier(method, classes=NAMES, effort="fast").fit(PICTURES)
    fitted.save(tmp_path / "model")
    new, truth = tinted(40, seed=1)
    assert fewlabel.load(tmp_path / "model").score(new, NAMES[truth]) > 0.9


def test_the_large_model_joins_only_at_full_effort_and_in_time():
    assert encoders(fit(few())) == BOTH
    assert encoders(fit(few(), effort="fast")) == SMALL
    hurried = fit(few(), time_limit=30)
    assert encoders(hurried) == SMALL
    assert "time limit is too short" in str(hurried.report_)


@pytest.mark.filterwarnings("ignore:The saved model holds")
def test_a_quick_refit_goes_on_reading_listed_classes(tmp_path):
    for index, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(tmp_path / f"{index}.png")
    rows = pd.DataFrame({"path": [f"{index}.png" for index in range(60)], "label": few()})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "classes.txt").write_text("\n".join(NAMES))
    options = FitOptions(
        str(tmp_path / "rows.csv"), method="labels-only", classes=str(tmp_path / "classes.txt")
    )
    run = fit_run(options, tmp_path / "run", quick=True)
    assert [encoder.label for encoder in run.model.encoders] == BOTH


def test_without_the_large_model_labels_go_on_and_names_do_not(monkeypatch):
    monkeypatch.setattr(picture_models, "PICTURE_AND_TEXT_MODEL", "./gone")
    with pytest.warns(UserWarning, match="smaller encoder alone"):
        fitted = fit(few())
    assert encoders(fitted) == SMALL
    assert "could not be downloaded" in str(fitted.report_)
    with pytest.raises(FewLabelError, match="gone"):
        fit(classes=NAMES)


@pytest.mark.parametrize("names", [NAMES[::-1], np.array(["c1", "c2"], dtype=object)])
def test_swapped_names_and_codes_change_nothing(names):
    named, bare = (fit(few(names), on) for on in (True, False))
    np.testing.assert_array_equal(named.transduction_, bare.transduction_)


def test_a_teacher_leaves_a_student_that_needs_only_the_small_encoder(models):
    fitted = fit(classes=NAMES, teacher=models / "clip")
    assert encoders(fitted) == SMALL
    assert np.mean(fitted.transduction_ == NAMES[TRUTH]) > 0.9


def test_a_teacher_judges_each_of_several_labels_alone(models):
    labels = [[name] if index < 12 else None for index, name in enumerate(NAMES[TRUTH])]
    fitted = FewLabelMultiLabelClassifier(teacher=models / "clip").fit(PICTURES, labels)
    assert [(each["name"], each["answered"]) for each in fitted.report_["teachers"]] == [
        ("clip:32", 60)
    ]


def test_a_model_that_reads_no_names_is_refused(models):
    with pytest.raises(FewLabelError, match="Only a CLIP or SigLIP"):
        fit(classes=NAMES, encoder="pixels")
    with pytest.raises(FewLabelError, match="cannot teach pictures"):
        fit(few(), teacher=models / "small")
    with pytest.raises(FewLabelError, match="in words"):
        fit(hide(TRUTH, 5), teacher=models / "clip")
