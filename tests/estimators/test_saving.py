import json
from dataclasses import dataclass

import numpy as np
import pytest
from samples import blobs, hide, orders, stripes, tickets
from sklearn.base import clone

from fewlabel import FewLabelClassifier, FewLabelError, load
from fewlabel.methods import Poisson


@pytest.fixture
def saved(tmp_path):
    vectors, truth = blobs(60)
    FewLabelClassifier(Poisson(neighbors=5)).fit(vectors, hide(truth, 2)).save(tmp_path / "model")
    return tmp_path / "model"


def edit(folder, **changes):
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | changes))


@pytest.mark.parametrize(
    ("rows", "labels", "encoder"),
    [
        (tickets()[0]["text"], tickets()[0]["label"], "tfidf"),
        (stripes()[0], hide(stripes()[1], 3), "pixels"),
        (orders()[0], [None if n < 0 else bool(n) for n in hide(orders()[1], 3)], None),
        (blobs()[0], hide(blobs()[1], 3).astype(np.int8), None),
    ],
    ids=["text", "image", "table", "array"],
)
def test_a_loaded_model_predicts_the_same(tmp_path, rows, labels, encoder):
    model = FewLabelClassifier(encoder=encoder).fit(rows, labels)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))
    np.testing.assert_array_equal(loaded.novelty(rows), model.novelty(rows))
    np.testing.assert_array_equal(loaded.classes_, model.classes_, strict=True)
    assert {file.suffix for file in (tmp_path / "model").iterdir()} == {".json", ".safetensors"}


def test_settings_come_back(saved):
    assert load(saved).method == Poisson(neighbors=5)


@pytest.mark.parametrize("classes", [[0, 1, 2], {0: "low", 1: "", 2: "high"}])
def test_a_clone_of_a_loaded_model_fits_like_the_original(tmp_path, classes):
    vectors, truth = blobs(60)
    labels = hide(truth, 2)
    model = FewLabelClassifier("poisson", classes=classes, shares={np.int64(0): np.float32(0.75)})
    model.fit(vectors, labels).save(tmp_path / "model")
    again = clone(load(tmp_path / "model"))
    assert (again.classes, again.shares) == (classes, {0: 0.75})
    np.testing.assert_array_equal(
        again.fit(vectors, labels).predict_proba(vectors), model.predict_proba(vectors)
    )


def test_only_a_model_is_overwritten(saved):
    load(saved).save(saved)
    with pytest.raises(FewLabelError, match="not a fewlabel model"):
        load(saved).save(saved.parent)


def test_a_newer_format_is_refused_by_name(saved):
    edit(saved, fewlabel_format=99)
    with pytest.raises(FewLabelError, match=r"format 99.*Upgrade"):
        load(saved)


def test_a_foreign_type_is_refused(saved):
    edit(saved, model={"objects": [{"type": "builtins.eval", "fields": {}}], "root": {"object": 0}})
    with pytest.raises(FewLabelError, match="damaged"):
        load(saved)


def test_a_flipped_bit_is_noticed(saved):
    content = bytearray((saved / "arrays.safetensors").read_bytes())
    content[-1] ^= 1
    (saved / "arrays.safetensors").write_bytes(content)
    with pytest.raises(FewLabelError, match="checksum"):
        load(saved)


def test_no_file_outside_the_folder_is_read(saved):
    outside = (saved / "arrays.safetensors").rename(saved.parent / "outside")
    (saved / "arrays.safetensors").symlink_to(outside)
    with pytest.raises(FewLabelError, match="outside"):
        load(saved)


def test_a_model_of_ones_own_method_opens_without_it(tmp_path):
    @dataclass
    class Mine(Poisson):
        name = "mine"

    vectors, truth = blobs(60)
    model = FewLabelClassifier(Mine()).fit(vectors, hide(truth, 2))
    model.save(tmp_path / "first")
    load(tmp_path / "first").save(tmp_path / "second")
    np.testing.assert_array_equal(
        load(tmp_path / "second").predict(vectors), model.predict(vectors)
    )
    with pytest.raises(FewLabelError, match="your own mine"):
        load(tmp_path / "second").fit(vectors, truth)
