import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fewlabel.core.errors import FewLabelError
from fewlabel.data import (
    dataset_from_python,
    dataset_from_source,
    inputs_from_python,
    inputs_from_source,
    read_source,
)
from fewlabel.data.io import images
from fewlabel.data.io.images import image_fingerprint, open_image

GRAY = (128, 128, 128)


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def add_images(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded(Image.new("L", (6, 5))))


@pytest.mark.parametrize(
    ("source", "color"),
    [
        (encoded(Image.new("L", (6, 5), 128)), GRAY),
        (encoded(Image.new("L", (6, 5), 128).convert("P"), "GIF"), GRAY),
        (encoded(Image.new("RGBA", (6, 5), (0, 0, 0, 0))), (255, 255, 255)),
        (encoded(Image.new("CMYK", (6, 5), (0, 255, 255, 0)), "TIFF"), (255, 0, 0)),
        (encoded(Image.fromarray(np.full((5, 6), 32896, np.uint16))), GRAY),
        (np.full((5, 6), 0.502), GRAY),
        (np.full((3, 5, 6), 128.0), GRAY),
        (np.full((5, 6, 1), 128, np.uint8), GRAY),
    ],
    ids=["gray", "palette", "rgba", "cmyk", "16-bit", "float", "chw", "hwc"],
)
def test_every_mode_becomes_rgb(source, color):
    image = open_image(source)
    assert (image.mode, image.size, image.getpixel((0, 0))) == ("RGB", (6, 5), color)


def test_exif_rotation_and_size_hint():
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = encoded(Image.new("RGB", (400, 200)), "JPEG", exif=exif)
    assert open_image(photo).size == (200, 400)
    assert open_image(photo, size_hint=50).size == (50, 100)


def test_unreadable_images_give_none(tmp_path):
    cut = encoded(Image.effect_noise((64, 64), 50))[:200]
    assert [open_image(source) for source in (None, b"text", cut, tmp_path / "a.png")] == [None] * 4


def test_pixel_limit(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 29)
    with pytest.raises(FewLabelError, match="row 0, column 'image': it has more than"):
        dataset_from_python([encoded(Image.new("L", (6, 5)))] * 2, [0, 1])


def test_fingerprints_follow_content(tmp_path):
    add_images(tmp_path, "a.png")
    assert image_fingerprint(tmp_path / "a.png") == image_fingerprint(
        encoded(Image.new("L", (6, 5)))
    )
    assert image_fingerprint(np.zeros((2, 3))) != image_fingerprint(np.zeros((3, 2)))


def test_folder_with_strays_and_a_second_folder(tmp_path):
    add_images(tmp_path / "one", "cat/a.png", "dog/old/b.JPG", "Unlabeled/c.png", "d.png")
    add_images(tmp_path / "one", "cat/._a.png", ".cache/e.png", "cat/notes.txt")
    add_images(tmp_path / "two", "bird/d.png")
    source = read_source(tmp_path / "one").extend(read_source(tmp_path / "two"))
    dataset = dataset_from_source(source)
    paths = ["Unlabeled/c.png", "cat/a.png", "d.png", "dog/old/b.JPG", "bird/d.png"]
    assert source.frame["path"].tolist() == paths
    assert dataset.classes.tolist() == ["cat", "dog"]
    assert dataset.labels.tolist() == [-1, 0, -1, 1, -1]
    assert dataset.inputs.images[-1] == tmp_path / "two/bird/d.png"
    assert "cat/notes.txt" in dataset.notes[-2]
    assert "Ignored the subfolders" in dataset.notes[-1]


def test_paths_start_from_their_own_file(source_of, tmp_path):
    add_images(tmp_path, "one/a.png", "two/pics/a.png")
    first = source_of("photo,age,label\na.png,5,x\ngone.png,7,y\n", "one/rows.csv")
    source = first.extend(source_of("photo,age\npics\\a.png,3\n", "two/rows.csv"))
    inputs = dataset_from_source(source).inputs
    assert inputs.images == [tmp_path / p for p in ("one/a.png", "one/gone.png", "two/pics/a.png")]
    assert inputs.table is None
    assert list(dataset_from_source(source, inputs=["photo", "age"]).inputs.table) == ["age"]
    folder = read_source(tmp_path / "two")
    assert inputs_from_source(folder, inputs.schema).images == inputs.images[2:]
    assert dataset_from_source(first.extend(folder)).inputs.images == inputs.images


def test_parquet_structs(source_of):
    picture = encoded(Image.new("L", (6, 5)))
    cells = [{"bytes": picture, "path": "a.png"}, {"bytes": picture, "path": None}, None]
    source = source_of(pd.DataFrame({"image": cells, "label": ["x", "y", None]}), "rows.parquet")
    assert dataset_from_source(source).inputs.images == [picture, picture, None]


def test_python_images(tmp_path):
    add_images(tmp_path, "a.png")
    path = tmp_path / "a.png"
    mixed = [Image.new("L", (6, 5)), str(path), {"bytes": path.read_bytes()}, np.zeros((5, 6))]
    for X in (mixed, [str(path)] * 4, np.zeros((4, 5, 6)), np.zeros((4, 3, 5, 6), np.uint8)):
        inputs = dataset_from_python(X, [0, 1, None, None]).inputs
        assert [open_image(image).size for image in inputs.images] == [(6, 5)] * 4


def test_one_dim_image_keeps_the_scale_of_the_training_images():
    X = np.stack([np.full((5, 6), 16.0), np.full((5, 6), 1.0)])
    inputs = dataset_from_python(X, [0, 1]).inputs
    assert [image.max() for image in inputs.images] == [255, 16]
    assert inputs_from_python(X[1:], inputs.schema).images[0].max() == 16
