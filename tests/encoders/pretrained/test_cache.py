import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from fewlabel.core.errors import FewLabelError
from fewlabel.encoders.pretrained import converted, image_model, text_model
from fewlabel.encoders.pretrained.cache import VectorCache, cache_root
from fewlabel.encoders.pretrained.text_engines import OnnxText


@pytest.fixture
def model(tiny_text):
    return text_model(str(tiny_text()))


@pytest.fixture
def batch_sizes(monkeypatch):
    """How many rows each run of a text model had."""
    sizes, run = [], OnnxText.run

    def counted(self, batch):
        sizes.append(len(batch.ids))
        return run(self, batch)

    monkeypatch.setattr(OnnxText, "run", counted)
    return sizes


def test_each_distinct_row_is_encoded_once(model, texts, batch_sizes):
    first = model.encode(texts[:20] * 2)
    second = model.encode(texts)
    assert sum(batch_sizes) == len(texts)
    np.testing.assert_array_equal(first, np.tile(second[:20], (2, 1)))


def test_a_cached_call_loads_no_model(model, texts, tiny_image, pictures, restart, monkeypatch):
    vision, rows = image_model(str(tiny_image())), [*pictures, b"unreadable"]
    fresh = model.encode(texts), vision.encode(rows)
    restart()
    monkeypatch.setattr(converted, "_start", None)
    np.testing.assert_array_equal(model.encode(texts), fresh[0])
    np.testing.assert_array_equal(vision.encode(rows), fresh[1])


def test_a_stopped_run_keeps_its_finished_rows(model, texts, batch_sizes, monkeypatch):
    monkeypatch.setattr("fewlabel.encoders.pretrained.text_engines.TOKENS_PER_BATCH", 32)
    run = OnnxText.run

    def interrupted(self, batch):
        if len(batch.ids[-1]) < 10:
            raise KeyboardInterrupt
        return run(self, batch)

    with monkeypatch.context() as patch:
        patch.setattr(OnnxText, "run", interrupted)
        with pytest.raises(KeyboardInterrupt):
            model.encode(texts)
    assert 0 < sum(batch_sizes) < len(texts)
    model.encode(texts)
    assert sum(batch_sizes) == len(texts)


def test_sizes_do_not_share_vectors(tiny_text):
    short, long = (text_model(f"{tiny_text()}:{size}").encode(["abcdefgh"]) for size in (4, 16))
    assert not np.allclose(short, long)


@pytest.mark.parametrize("damage", ["emptied", "halved", "overwritten", "flipped"])
def test_damaged_files_are_rebuilt(model, texts, restart, damage):
    expected = model.encode(texts)
    for path in cache_root().glob("*/*"):
        content = np.fromfile(path, np.uint8)
        if damage == "flipped":
            content[len(content) // 2 :: 97] ^= 1
        elif damage == "overwritten":
            content[:] = 7
        content[: {"emptied": 0, "halved": len(content) // 2}.get(damage)].tofile(path)
    restart()
    np.testing.assert_array_equal(model.encode(texts), expected)


def test_a_damaged_graph_is_rebuilt(model, texts, restart):
    expected = model.encode(texts)
    (graph,) = cache_root().glob("models/*.int8")
    whole = graph.read_bytes()
    graph.write_bytes(whole[:5000] + bytes(500) + whole[5500:])
    next(cache_root().glob("vectors/*")).unlink()
    restart()
    np.testing.assert_array_equal(model.encode(texts), expected)
    assert graph.read_bytes() == whole


def test_only_a_damaged_entry_is_encoded_again(model, texts, batch_sizes):
    expected = model.encode(texts)
    with closing(sqlite3.connect(next(cache_root().glob("vectors/*")))) as db, db:
        db.execute("UPDATE vectors SET vector = zeroblob(length(vector)) WHERE rowid = 3")
    np.testing.assert_array_equal(model.encode(texts), expected)
    assert sum(batch_sizes) == len(texts) + 1


def test_two_processes_write_at_once():
    script = """
import sys, numpy
from fewlabel.encoders.pretrained.cache import VectorCache
for number in range(int(sys.argv[1]), 256, 2):
    VectorCache(("shared",)).write({bytes([number]): numpy.full(8, number)})
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, start]) for start in "01"]
    assert [writer.wait() for writer in writers] == [0, 0]
    found = VectorCache(("shared",)).read([bytes([number]) for number in range(256)])
    assert {key[0]: vector[0] for key, vector in found} == {n: n for n in range(256)}


def test_the_cache_is_private_and_holds_no_text(model):
    model.encode(["a confidential complaint"])
    assert not any(b"confidential" in path.read_bytes() for path in cache_root().glob("*/*"))
    if os.name == "posix":
        folders = [cache_root(), *cache_root().iterdir()]
        assert {stat.S_IMODE(folder.stat().st_mode) for folder in folders} == {0o700}


def test_an_unwritable_cache_names_the_cure(model, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(FewLabelError, match="FEWLABEL_CACHE"):
        model.encode(["a"])
