import os
import pickle
import tarfile

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from fewlabel import FewLabelError
from fewlabel.data import dataset_from_source
from fewlabel.data.io.images import open_image
from fewlabel.data.io.published import read_splits

PICTURES = np.random.default_rng(0).integers(256, size=(6, 32, 32, 3), dtype=np.uint8)
PLANES = PICTURES.transpose(0, 3, 1, 2).reshape(6, -1)  # all red values, then green, then blue


def read(path):
    train, test = read_splits(str(path))
    dataset = dataset_from_source(train)
    return dataset.inputs, dataset.classes[dataset.labels].tolist(), test


def as_python_2_pickles(planes, labels):
    """The published batches' very opcodes, whose strings are bytes."""
    size = len(planes).to_bytes(4, "little")
    return b"".join(
        [
            b"\x80\x02}(U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\n",
            b"K\x00\x85U\x01b\x87R(K\x01J"
            + size
            + b"M\x00\x0c\x86cnumpy\ndtype\nU\x02u1K\x00K\x01",
            b"\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89T",
            planes.size.to_bytes(4, "little") + planes.tobytes() + b"tbU\x06labels](",
            b"".join(b"K" + bytes([label]) for label in labels) + b"eu.",
        ]
    )


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize("suffix", [".bin", ""])
def test_cifar10(tmp_path, suffix, is_packed):
    (folder := tmp_path / "cifar-10-batches").mkdir()
    for name, rows in {
        "data_batch_1": [0, 1],
        "data_batch_2": [2, 3],
        "test_batch": [4, 5],
    }.items():
        binary = np.c_[np.uint8(rows), PLANES[rows]].tobytes()
        pickled = as_python_2_pickles(PLANES[rows], rows)
        (folder / f"{name}{suffix}").write_bytes(binary if suffix else pickled)
    with tarfile.open(archive := tmp_path / "cifar.tar.gz", "w:gz") as packed:
        packed.add(folder, folder.name)
    inputs, labels, test = read(archive if is_packed else folder)
    np.testing.assert_array_equal([open_image(each) for each in inputs.images], PICTURES[:4])
    assert labels == ["airplane", "automobile", "bird", "cat"]
    assert test.frame["label"].tolist() == ["deer", "dog"]


def test_a_pickle_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for name in ("data_batch_1", "test_batch"):
        (tmp_path / name).write_bytes(pickle.dumps({"data": Trap()}))
    with pytest.raises(FewLabelError, match="never run"):
        read_splits(str(tmp_path))
    assert not (tmp_path / "ran").exists()


def test_svhn_with_its_extra_set(tmp_path):
    for name in ("train", "test", "extra"):
        content = {"X": PICTURES.transpose(1, 2, 3, 0), "y": np.uint8([[10], [1], [9]] * 2)}
        savemat(tmp_path / f"{name}_32x32.mat", content)
    inputs, labels, test = read(tmp_path)
    np.testing.assert_array_equal([open_image(each) for each in inputs.images], PICTURES)
    assert (labels[:3], len(test)) == ([0, 1, 9], 6)
    both = read_splits(str(tmp_path))[0].extend(read_splits(str(tmp_path / "extra_32x32.mat"))[0])
    assert dataset_from_source(both).labels[6:].tolist() == [-1] * 6
    (tmp_path / "train_32x32.mat").write_bytes(b"cut")
    with pytest.raises(FewLabelError, match="damaged"):
        read_splits(str(tmp_path))


def test_dbpedia(tmp_path):
    (tmp_path / "classes.txt").write_text("Company\nArtist\n")
    for name in ("train.csv", "test.csv"):
        (tmp_path / name).write_text(
            '2,"Ann"," She ""sings"", well."\n1,"Acme"," Makes\\nanvils."\n'
        )
    inputs, labels, test = read(tmp_path)
    assert inputs.texts["text"] == ['Ann\nShe "sings", well.', "Acme\nMakes\nanvils."]
    assert (labels, len(test)) == (["Artist", "Company"], 2)


@pytest.mark.parametrize(
    ("test", "chosen"),
    [
        ({"text": ["t"], "note": [None], "label": [1]}, "t"),
        ({"text": ["t"], "note": ["x"], "label": [-1]}, "v"),
        ({"text": ["t"], "note": ["x"], "label": [""]}, "v"),
        ({"text": ["t"], "note": ["x"]}, "v"),
    ],
)
def test_the_test_split_counts_if_it_has_labels(monkeypatch, test, chosen):
    import datasets

    splits = {
        "train": {"text": ["a", "b"], "note": ["x", "y"], "label": [0, 1]},
        "validation": {"text": ["v"], "note": ["x"], "label": [0]},
        "test": test,
    }
    splits = {name: datasets.Dataset.from_dict(columns) for name, columns in splits.items()}
    monkeypatch.setattr(datasets, "load_dataset", lambda *name: splits)
    assert read_splits("hf:a/b")[1].frame["text"].tolist() == [chosen]


def test_a_set_on_the_hub(monkeypatch, tmp_path):
    import datasets

    def split(labels):
        pictures = [Image.fromarray(each) for each in PICTURES[: len(labels)]]
        kinds = {"img": datasets.Image(), "label": datasets.ClassLabel(names=["cat", "dog"])}
        return datasets.Dataset.from_dict(
            {"img": pictures, "label": labels}, datasets.Features(kinds)
        )

    splits = {"train": split([1, 0]), "test": split([-1]), "validation": split([0, 0, 1])}
    monkeypatch.setattr(datasets, "load_dataset", lambda *name: {("a/pets", "v2"): splits}[name])
    monkeypatch.chdir(tmp_path)
    inputs, labels, test = read("a/pets:v2")
    np.testing.assert_array_equal(open_image(inputs.images[1]), PICTURES[1])
    assert (labels, len(test)) == (["dog", "cat"], 3)
    with pytest.raises(FewLabelError, match="no such set"):
        read_splits("a/birds")
    with pytest.raises(FewLabelError, match="Check the path"):
        read_splits("pets.csv")
