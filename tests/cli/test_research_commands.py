import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import stripes, tickets

from fewlabel.robustness.corruptions import SEVERITIES


def robustness():
    return json.loads(Path("run/report.json").read_text())["robustness"]


def save(folder, pictures, truth, blank=()):
    for row, (picture, label) in enumerate(zip(pictures, truth, strict=True)):
        (place := Path(folder, "unlabeled" if row in blank else str(label))).mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(picture).save(place / f"{row}.png")


@pytest.fixture
def picture_run(fewlabel):
    save("photos", *stripes(30), blank=range(10, 30))
    fewlabel("fit photos --out run --encoder pixels --method poisson")


def test_a_study_of_a_file_with_a_method_of_ones_own(fewlabel):
    frame, truth = tickets(90)
    frame.assign(label=truth).to_csv("all.csv", index=False)
    Path("my_methods.py").write_text(
        "from dataclasses import dataclass\nfrom fewlabel.methods import Poisson\n"
        "@dataclass\nclass Mine(Poisson):\n    name = 'mine'\n"
    )
    printed = fewlabel(
        "study labels all.csv --out study --method my_methods:Mine --method linear --encoder tfidf "
        "--labels 3,6 --seeds 1 --seed 4 --set mine.neighbors=5 --jobs 1"
    )
    assert "This study runs 4 fits" in printed
    results = pd.read_csv("study/results.csv")
    assert (results["method"].tolist(), set(results["seed"])) == (["mine", "linear"] * 2, {4})
    assert "not a fewlabel study" in fewlabel("study labels all.csv --out .", fails=True)
    assert "such as 250,1000" in fewlabel("study labels all.csv --out s --labels 1,000", fails=True)


def test_robustness_of_texts(fewlabel):
    fewlabel("fit tickets.csv --out run --encoder tfidf")
    assert "With typos" in fewlabel("evaluate run test.csv --robustness")
    found, report = robustness(), json.loads(Path("run/report.json").read_text())
    assert found["models"] == ["auto", "labels-only"]
    assert (
        found["attacks"]["pgd"][0][0]
        == found["text"]["typos"][0][0]
        == report["accuracy"]["estimate"]
    )
    assert "Accuracy with words dropped" in Path("run/report.html").read_text()


def test_robustness_of_pictures(fewlabel, picture_run):
    save("test", *stripes(6, seed=1))
    Path("test/0/stray.mp4").touch()
    fewlabel("evaluate run test --robustness --rows 4")
    found = robustness()
    assert (len(found["corruptions"]["rates"]), len(found["flips"]["rates"])) == (15, 10)
    assert (found["attacks"]["space"], found["attacks"]["rows"]) == ("pixels", 4)
    assert "Under common corruptions" in Path("run/report.html").read_text()
    assert "FGSM" not in fewlabel("evaluate run test")


@pytest.mark.parametrize("layout", ["folders", "arrays"])
def test_published_corruptions_are_scored_and_leave_the_verdict(fewlabel, picture_run, layout):
    pictures, truth = stripes(4, seed=1)
    by_severity = [pictures] * 4 + [pictures.transpose(0, 2, 1)]  # The last swaps the classes.
    Path("c").mkdir()
    if layout == "arrays":
        np.save("c/fog.npy", np.concatenate(by_severity)[..., None].repeat(3, 3))
        np.save("c/labels.npy", np.tile(truth, 5))
    for severity, some in enumerate(by_severity * (layout == "folders"), 1):
        save(f"c/fog/{severity}", some, truth)
    assert "cross-validation" in fewlabel("evaluate run c --robustness")
    save("test", pictures, truth)
    fewlabel("evaluate run test")
    assert robustness()["corruptions"]["rates"] == {"fog": [0.2, 0.2]}
    for severity in range(1, 6):
        save(f"other/fog/{severity}", pictures, truth + 7)
    assert "named for a class" in fewlabel("evaluate run other --robustness", fails=True)


def test_only_the_15_standard_corruptions_count(fewlabel, picture_run):
    pictures, truth = stripes(2, seed=1)
    Path("c").mkdir()
    np.save("c/labels.npy", np.tile(truth, 5))
    for name in [*SEVERITIES, "spatter"]:
        shown = pictures.transpose(0, 2, 1) if name == "spatter" else pictures  # swaps the classes
        np.save(f"c/{name}.npy", np.concatenate([shown] * 5)[..., None].repeat(3, 3))
    fewlabel("evaluate run c --robustness")
    found = robustness()["corruptions"]
    assert (len(found["rates"]), found["mean"]) == (15, [0, 0])


@pytest.mark.parametrize("layout", ["videos", "arrays"])
def test_published_sequences_are_scored(fewlabel, picture_run, layout):
    import av

    frames = stripes(2)[0][[0, 0, 1, 1, 1], :, :, None].repeat(3, 3)
    Path("p/tilt/0").mkdir(parents=True)
    if layout == "arrays":
        np.save("p/tilt.npy", frames[None])
    else:
        with av.open("p/tilt/0/a.mp4", "w") as video:
            stream = video.add_stream("mpeg4", rate=5, width=32, height=32)
            for frame in [*(av.VideoFrame.from_ndarray(each, "rgb24") for each in frames), None]:
                video.mux(stream.encode(frame))
    fewlabel("evaluate run p --robustness")
    assert robustness()["flips"]["rates"] == {"tilt": [0.25, 0.25]}


def test_export_says_how_well_it_agrees(fewlabel, picture_run):
    assert "agrees with `predict` on 30 of 30 rows" in fewlabel("export run --out onnx")
    assert "not tried" in fewlabel("export run/model --out onnx")
