import pytest
from PIL import Image

from fewlabel.core.errors import FewLabelError
from fewlabel.data import dataset_from_source, read_in_pieces, read_source
from fewlabel.data.io.published import read_splits
from fewlabel.data.io.source import read_held_out, read_test_source

TRAIN = ["train/cat/a.png", "train/dog/b.png", "train/c.png"]


@pytest.fixture
def folder_of(tmp_path):
    """Make pictures with these names, and the text files of `texts`."""

    def make(*names, texts=None):
        for name in (*names, *(texts or {})):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        for name in names:
            Image.new("L", (6, 5)).save(tmp_path / name)
        for name, text in (texts or {}).items():
            (tmp_path / name).write_text(text, "utf-8")
        return tmp_path

    return make


def labels(source, column="label"):
    return dict(zip(source.frame["path"], source.frame[column], strict=True))


def test_only_the_train_split_and_unlabeled_files_are_trained_on(folder_of):
    rest = ["Test/cat/d.png", "val/dog/e.png", "unlabeled/x/f.png", "g.png", "other/h.png"]
    folder = folder_of(*TRAIN, *rest)
    train = read_source(folder)
    assert labels(train) == {
        "g.png": None,
        "train/c.png": None,
        "train/cat/a.png": "cat",
        "train/dog/b.png": "dog",
        "unlabeled/x/f.png": None,
    }
    assert "'Test', 'other', 'val'" in train.notes[0]
    assert labels(read_test_source(folder, "label")) == {"Test/cat/d.png": "cat"}
    assert [len(split) for split in read_splits(str(folder))] == [5, 1]
    assert len(next(read_in_pieces(folder))) == 8


def test_a_test_split_without_classes_yields_to_validation(folder_of):
    folder = folder_of(*TRAIN, "test/d.png")
    assert len(read_source(folder)) == 3
    assert read_held_out(folder, "label") is None
    with pytest.raises(FewLabelError, match="no test or validation split with labels"):
        read_test_source(folder, "label")
    assert labels(read_held_out(folder_of("valid/dog/e.png"), "label")) == {
        "valid/dog/e.png": "dog"
    }


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        ("bus/a train/b train/old/c", ["bus", "train", "train"]),
        ("freight_train/a toy_train/b", ["freight_train", "toy_train"]),
        ("invalid/a valid/b", ["invalid", "valid"]),
        ("a/a b/b c/c test_tube/d train_car/x/e train_car/y/f", None),
        ("test_set/cat/a training_set/cat/b training_set/dog/c", ["cat", "dog"]),
        ("new/a train/cat/b train/dog/c", ["cat", "dog"]),
        ("test1/a train/b", [None]),
    ],
)
def test_splits_are_told_from_classes(folder_of, names, classes):
    folder = folder_of(*(f"{name}.png" for name in names.split()))
    tops = [name.partition("/")[0] for name in names.split()]
    assert read_source(folder).frame["label"].tolist() == (classes or tops)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("metadata.csv", "file_name,label\nimages/a.png,cat\n./images/b.png,dog\ngone.png,cat\n"),
        ("metadata.csv", "Label,photo\ncat,a.png\ndog,images\\b.png\n"),
        (
            "images/metadata.jsonl",
            '{"file_name": "a.png", "label": "cat"}\n{"file_name": "b.png", "label": "dog"}\n',
        ),
    ],
)
def test_metadata_gives_the_labels(folder_of, name, content):
    folder = folder_of("images/a.png", "images/b.png", "images/c.png", texts={name: content})
    dataset = dataset_from_source(read_source(folder))
    assert dataset.classes.tolist() == ["cat", "dog"]
    assert dataset.labels.tolist() == [0, 1, -1]
    assert dataset.inputs.images[1] == folder / "images/b.png"
    assert any("'gone.png'" in note for note in dataset.notes) == ("gone" in content)


def test_metadata_without_labels_leaves_the_classes_to_subfolders(folder_of):
    metadata = {"metadata.csv": "file_name,owner\ncat/a.png,Ann\n"}
    source = read_source(folder_of("cat/a.png", "dog/b.png", texts=metadata))
    assert source.frame.to_dict("list") == {
        "path": ["cat/a.png", "dog/b.png"],
        "label": ["cat", "dog"],
        "owner": ["Ann", None],
    }


def test_metadata_in_each_split(folder_of):
    metadata = {
        "train/metadata.csv": "file_name,kind\na.png,cat\n",
        "test/metadata.csv": "file_name,kind\na.png,dog\n",
    }
    folder = folder_of("train/a.png", "test/a.png", texts=metadata)
    assert labels(read_source(folder), "kind") == {"train/a.png": "cat"}
    assert labels(read_held_out(folder, "kind"), "kind") == {"test/a.png": "dog"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [("a,cat\n", "names a file of that folder"), ("a.png,cat\na.png,dog\n", "described twice")],
)
def test_faulty_metadata_is_named(folder_of, rows, message):
    with pytest.raises(FewLabelError, match=message):
        read_source(folder_of("a.png", texts={"metadata.csv": f"file_name,label\n{rows}"}))


def test_a_folder_of_texts(folder_of):
    texts = {"bad/a.txt": "slow,\nand late", "good/b.TXT": "\ufeffCafé", "c.txt": "so so"}
    folder = folder_of(texts=texts | {"README.txt": "About"})
    dataset = dataset_from_source(read_source(folder))
    assert dataset.inputs.texts == {"text": ["slow,\nand late", "so so", "Café"]}
    assert dataset.labels.tolist() == [0, -1, 1]
    (folder / "c.txt").write_bytes("é".encode("cp1252"))
    with pytest.raises(FewLabelError, match=r"c\.txt is not UTF-8"):
        read_source(folder)
    assert read_source(folder, "cp1252").frame["text"][1] == "é"


def test_captions_beside_pictures_are_not_rows(folder_of):
    folder = folder_of("cat/a.png", texts={"cat/a.txt": "A cat", "notes.txt": "Cats"})
    assert labels(read_source(folder)) == {"cat/a.png": "cat"}
