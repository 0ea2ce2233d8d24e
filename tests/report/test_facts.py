import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

from fewlabel.data.dataset import Column, Inputs, Schema
from fewlabel.report.projection import MAX_POINTS


@pytest.fixture
def small_report(make_report):
    first = np.array([0.999, 0.001, 0.96, 0.6, 0.8, 0.25, np.nan])
    return make_report(
        classes=["a", "b"], rows=7, labeled=2, probabilities=np.column_stack([first, 1 - first])
    )


def test_counts_leave_out_labeled_and_unreadable_rows(small_report):
    counts = [(each["labeled"], each["predicted"]) for each in small_report["classes"]]
    assert counts == [(1, 3), (1, 1)]
    assert small_report["input"]["unreadable"] == 1
    assert len(small_report["map"]["x"]) == 6


def test_expected_errors_follow_from_the_confidence(small_report):
    levels = {
        level["confidence"]: (level["rows"], level["expected_errors"])
        for level in small_report["acceptance"]
    }
    assert (levels[0.99], levels[0.8], levels[0]) == ((0, 0), (2, 0.24), (4, 0.89))


def test_examples_are_the_extremes_of_the_unlabeled_rows(small_report):
    group = small_report["examples"][0]
    assert [each["text"] for each in group["surest"]] == ["ticket 2", "ticket 4"]
    assert [each["row"] for each in group["least_sure"]] == [3]


def test_duplicates_are_shown_once(make_report):
    inputs = Inputs(Schema("text", [Column("text", "text")]), 60, texts={"text": ["same"] * 60})
    assert [len(group["surest"]) for group in make_report(inputs=inputs)["examples"]] == [1, 1, 1]


def test_confusions_keep_given_and_predicted_apart(make_report):
    assert make_report()["confusions"] == {
        "checked": [7, 4, 4],
        "correct": [4, 4, 4],
        "mistakes": [{"given": 0, "predicted": 1, "rows": 3}],
    }


def test_pictures_become_thumbnails_and_the_originals_stay(make_report):
    pictures = [Image.new("RGB", (300, 150), (20 * row, 0, 0)) for row in range(12)]
    report = make_report(rows=12, inputs=Inputs(Schema("image"), 12, images=pictures))
    example = report["examples"][0]["surest"][0]
    thumbnail = Image.open(io.BytesIO(base64.b64decode(example["picture"])))
    assert thumbnail.size == (96, 48)
    assert thumbnail.getpixel((0, 0))[0] == pytest.approx(20 * example["row"], abs=3)
    assert {picture.size for picture in pictures} == {(300, 150)}


def test_no_absolute_path_is_kept(make_report, tmp_path):
    folder = tmp_path / "secret project"
    folder.mkdir()
    Image.new("RGB", (8, 8)).save(folder / "cat.png")
    report = make_report(
        name=str(folder / "pets.csv"),
        encoders=[str(folder / "encoder"), "org/model"],
        inputs=Inputs(Schema("image"), 60, images=[folder / "cat.png"] * 60),
        input_notes=[f"Read {folder / 'a.csv'} and {folder / 'b.csv'}.", "Kept /Arts/Music."],
    )
    assert "secret" not in json.dumps(report.facts) + report.html()
    assert (report["name"], report["encoders"]) == ("pets.csv", ["encoder", "org/model"])
    assert report["input"]["notes"] == ["Read a.csv and b.csv.", "Kept /Arts/Music."]


@pytest.mark.parametrize("class_count", [2, 3, 10, 40])
def test_the_map_keeps_distinct_classes_apart(make_report, class_count):
    points = make_report(classes=range(class_count), rows=600)["map"]
    places, predicted = np.column_stack([points["x"], points["y"]]), np.array(points["predicted"])
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    np.fill_diagonal(distances, np.inf)
    assert np.mean(predicted[distances.argmin(axis=1)] == predicted) > 0.9


def test_the_map_does_not_separate_what_the_model_cannot(make_report):
    guesses = np.random.default_rng(0).dirichlet([500] * 5, size=600)
    points = make_report(classes=range(5), rows=600, probabilities=guesses)["map"]
    x, predicted = np.array(points["x"]), np.array(points["predicted"])
    assert np.std([x[predicted == index].mean() for index in range(5)]) < x.std() / 2


def test_the_map_samples_the_pool_but_keeps_the_labeled_rows(make_report):
    points = make_report(rows=20_000, labeled=30)["map"]
    assert (len(points["x"]), sum(points["labeled"])) == (MAX_POINTS, 30)
