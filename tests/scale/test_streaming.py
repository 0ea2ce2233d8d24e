"""With tiny pieces, everything must come out as it does with one."""

import mmap
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from samples import blobs, hide, orders, stripes
from sklearn.neighbors import NearestNeighbors

from fewlabel import FewLabelClassifier, FewLabelError
from fewlabel.core import scratch
from fewlabel.data import dataset_from_source, read_source
from fewlabel.data.io import writing
from fewlabel.data.io.formats import lines, parquet
from fewlabel.data.values import columns
from fewlabel.encoders.array import ArrayEncoder
from fewlabel.methods import LabelSpreading
from fewlabel.model import model as models
from fewlabel.model.scorers import neighbors
from fewlabel.workflow.on_files import fit_run
from fewlabel.workflow.options import FitOptions
from fewlabel.workflow.predict import predict_file


@pytest.fixture
def shrink(monkeypatch):
    def apply():
        for module in (lines, parquet, writing):
            monkeypatch.setattr(module, "PIECE_ROWS", 7)
        monkeypatch.setattr(columns, "_ROWS_AT_ONCE", 9)
        monkeypatch.setattr(scratch, "LARGE", 100)

    return apply


def write_table(path):
    frame, truth = orders(60)
    frame["label"] = [None if n < 0 else "ab"[n] for n in hide(truth, 4)]
    if path.suffix == ".csv":
        text = frame.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
        path.write_text("Orders\n\n" + text.replace("\n", "\n\n", 20) + "Total;;;;\n")
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True, date_format="iso")
    else:
        frame.astype({"city": "category"}).to_parquet(path, row_group_size=11)


def write_vectors(path):
    vectors, truth = blobs(60, width=20)
    rows = [None if row == 30 else vector for row, vector in enumerate(vectors)]
    pd.DataFrame({"v": rows, "label": pd.array(hide(truth, 3), "Int64")}).replace(
        {"label": {-1: None}}
    ).to_parquet(path)


def write_pictures(path):
    pictures, truth = stripes(24)
    files = [
        path.with_suffix("") / (str(n) if row < 6 else "") / f"{row}.png"
        for row, n in enumerate(truth)
    ]
    for picture, file in zip(pictures, files, strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(file)
    files[-1].write_bytes(b"cut")
    if path.suffix:
        cells = [{"bytes": file.read_bytes(), "path": None} for file in files]
        labels = [str(n) if row < 6 else None for row, n in enumerate(truth)]
        pd.DataFrame({"image": cells, "label": labels}).to_parquet(path)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        *((f"rows.{suffix}", write_table) for suffix in ("csv", "jsonl", "parquet")),
        ("vectors.parquet", write_vectors),
        ("pictures.parquet", write_pictures),
        ("pictures", write_pictures),
    ],
)
def test_pieces_give_what_the_whole_file_does(name, write, tmp_path, shrink):
    write(data := tmp_path / name)
    request = FitOptions(str(data), method="poisson", encoders=["pixels"] * ("pic" in name))

    def outputs(run):
        fitted = fit_run(request, run)
        for suffix in ("csv", "jsonl", "parquet"):
            predict_file(run, data, run / f"new.{suffix}")
        files = [next(run.glob("predictions.*")), *sorted(run.glob("new.*"))]
        return fitted.report["input"], [read_source(file).frame.map(repr) for file in files]

    whole = outputs(tmp_path / "whole")
    shrink()
    in_pieces = outputs(tmp_path / "pieces")
    assert in_pieces[0] == whole[0]
    for found, expected in zip(in_pieces[1], whole[1], strict=True):
        pd.testing.assert_frame_equal(found, expected)


def test_large_vectors_are_mapped_from_the_disk(tmp_path, shrink):
    shrink()
    write_vectors(tmp_path / "vectors.parquet")
    owner = dataset_from_source(read_source(tmp_path / "vectors.parquet")).inputs.array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert isinstance(getattr(owner, "obj", owner), mmap.mmap)


def test_a_piece_is_read_by_what_a_later_one_shows(tmp_path, shrink):
    days = pd.to_datetime(["2024-02-01", "2024-01-02"] * 10 + ["2024-01-25"])
    frame = pd.DataFrame({"day": days, "size": [1.234] * 20 + [1.5], "label": days.month})
    frame.to_csv(tmp_path / "iso.csv", index=False)
    frame.to_csv(tmp_path / "local.csv", index=False, date_format="%d/%m/%Y", sep="\t", decimal=",")
    fit_run(FitOptions(str(tmp_path / "iso.csv"), method="linear"), tmp_path / "run")
    shrink()
    predict_file(tmp_path / "run", tmp_path / "local.csv", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].tolist() == list(days.month)


def test_a_fault_in_a_late_piece_is_named_and_leaves_no_output(tmp_path, shrink):
    (tmp_path / "a.csv").write_text("x,y,label\n" + "1.5,2,a\n3.5,1,b\n" * 15)
    (tmp_path / "b.csv").write_text("x,y\n" + "1.5,2\n" * 29 + "oops,2\n")
    fit_run(FitOptions(str(tmp_path / "a.csv"), method="linear"), tmp_path / "run")
    shrink()
    with pytest.raises(FewLabelError, match="row 31, column 'x'"):
        predict_file(tmp_path / "run", tmp_path / "b.csv", tmp_path / "out.csv")
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "b.csv", "run"}


def test_a_large_pool_is_never_encoded_at_once(monkeypatch):
    from fewlabel.fitting import training_rows

    sizes, encode = [], ArrayEncoder.encode
    monkeypatch.setattr(ArrayEncoder, "encode", lambda s, i: sizes.append(len(i)) or encode(s, i))
    monkeypatch.setattr(training_rows, "MOST_POOL_ROWS", 200)
    monkeypatch.setattr(models, "_ROWS_AT_ONCE", 400)
    vectors, truth = blobs(5000)
    model = FewLabelClassifier("poisson").fit(vectors, hide(truth, 2))
    assert sorted(sizes)[-2] <= 406  # The largest is the report's map, of 2,500 rows at most.
    assert max(sizes) <= 2500
    np.testing.assert_array_equal(model.transduction_, truth)


@pytest.mark.parametrize(("points", "count"), [(1, 3), (7, 7), (37, 5), (3000, 16)])
def test_neighbors_are_scikit_learns(points, count):
    random = np.random.default_rng(points)
    among, queries = (random.normal(size=(size, 9)).astype(np.float32) for size in (points, 300))
    expected = NearestNeighbors(n_neighbors=min(count, points)).fit(among).kneighbors(queries)
    for found, wanted in zip(neighbors.nearest(among, queries, count), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_the_index_finds_nearly_all_neighbors(monkeypatch):
    vectors, truth = blobs(4000, spread=3.0)
    exact = neighbors.nearest(points := vectors.astype(np.float32), points, 10)[1]
    plain = FewLabelClassifier(LabelSpreading()).fit(vectors, hide(truth, 3)).transduction_
    monkeypatch.setattr(neighbors, "INDEXED_FROM", 3000)
    assert (neighbors.nearest_among(points, 10)[1] == exact).mean() > 0.98
    indexed = FewLabelClassifier(LabelSpreading()).fit(vectors, hide(truth, 3)).transduction_
    assert (indexed == plain).mean() > 0.99


@pytest.mark.parametrize(("distinct", "count"), [(1, 5), (3, 5), (400, 300)])
def test_the_index_copes_with_duplicates_and_small_cells(monkeypatch, distinct, count):
    points = np.resize(np.random.default_rng(0).normal(size=(distinct, 4)), (400, 4))
    monkeypatch.setattr(neighbors, "INDEXED_FROM", 0)
    distances, indices = neighbors.nearest_among(points, count)
    assert all(len(set(row)) == count for row in indices)
    np.testing.assert_allclose(distances, neighbors.nearest(points, points, count)[0], atol=1e-4)


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        (["$3.50"] * 14 + ["2.50"] * 5 + ["$1.50"], None),
        (["12,5"] * 14 + ["1.234"] * 5 + ["1.5"], "does not use the decimal mark"),
    ],
)
def test_a_piece_is_read_by_what_an_earlier_one_shows(cells, problem, tmp_path, shrink):
    (tmp_path / "a.csv").write_text("x,y,label\n" + "1.5,2,a\n3.5,1,b\n" * 15)
    (tmp_path / "b.csv").write_text("x;y;\n" + "".join(f"{cell};1;\n" for cell in cells))
    fit_run(FitOptions(str(tmp_path / "a.csv"), method="linear"), tmp_path / "run")
    shrink()
    with pytest.raises(FewLabelError, match=problem) if problem else nullcontext():
        predict_file(tmp_path / "run", tmp_path / "b.csv", tmp_path / "out.csv")
        assert list(pd.read_csv(tmp_path / "out.csv"))[:3] == ["x", "y", "prediction"]


def test_a_last_piece_of_null_vectors_and_arrows_view_types(tmp_path, shrink):
    vectors, truth = blobs(21, width=20)
    labels = pa.array(map(str, truth), pa.string_view())
    pq.write_table(
        pa.table({"v": [*vectors[:14], *[None] * 7], "label": labels}),
        data := tmp_path / "v.parquet",
    )
    fit_run(FitOptions(str(data), method="linear"), tmp_path / "run")
    predict_file(tmp_path / "run", data, tmp_path / "whole.csv")
    shrink()
    predict_file(tmp_path / "run", data, tmp_path / "pieces.csv")
    assert (tmp_path / "pieces.csv").read_text() == (tmp_path / "whole.csv").read_text()
