"""`--method MODULE:CLASS`, whose code runs only when the user names it."""

import sys
from pathlib import Path

import pandas as pd
import pytest
from samples import blobs, hide

from fewlabel import FewLabelError, load
from fewlabel.report import Report
from fewlabel.server.labeling import jobs

FIT = "fit rows.csv --out run --method"
SOURCE = """
from dataclasses import dataclass
from pathlib import Path

from fewlabel.core.settings import setting
from fewlabel.methods import EntMin, TrainedMethod

Path("imported").touch()


@dataclass
class Mine(EntMin):
    name = "mine"
    extra: int = setting(1, "a setting of its own")


class Unfinished(TrainedMethod):
    pass
"""


@pytest.fixture(autouse=True)
def own_file(fewlabel, monkeypatch):
    vectors, truth = blobs(60)
    rows = pd.DataFrame(vectors).add_prefix("x")
    rows.assign(label=truth).to_csv("test.csv", index=False)
    rows.assign(label=[n if n >= 0 else "" for n in hide(truth, 4)]).to_csv("rows.csv", index=False)
    Path("my_file.py").write_text(SOURCE)
    Path("broken.py").write_text("class Mine(")
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    yield
    sys.modules.pop("my_file", None)


def test_only_the_fit_imports_the_method(fewlabel):
    fewlabel(f"{FIT} my_file:Mine --set steps=5 --set extra=3")
    Path("imported").unlink()
    del sys.modules["my_file"]

    fewlabel("predict run test.csv --out predicted.csv")
    fewlabel("audit run --size 5 --out audit.csv")
    fewlabel("evaluate run test.csv")
    assert len(pd.read_csv("predicted.csv")) == 60
    assert len(pd.read_csv("audit.csv")) == 5
    assert "mine" in str(Report.read(Path("run")))
    assert load("run").method.get_params()["extra"] == 3
    with pytest.raises(FewLabelError, match="your own code"):
        jobs.refit(Path("run").resolve(), 5, quick=True)
    assert not Path("imported").exists()


def test_a_model_that_names_a_module_does_not_import_it(fewlabel):
    fewlabel(f"{FIT} linear")
    manifest = Path("run/model/model.json")
    manifest.write_text(
        manifest.read_text().replace('"method": "linear"', '"method": "my_file:Mine"')
    )
    assert load("run").method.name == "my_file:Mine"
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("my_file.py:Mine", "write my_file:MyMethod"),
        ("./my_file:Mine", "Cannot import"),
        ("broken:Mine", "broken.py, line 1"),
        ("my_file:Path", "no subclass"),
        ("my_file:Unfinished", "must define loss and name"),
    ],
)
def test_a_wrong_reference_is_explained(fewlabel, method, message):
    assert message in fewlabel(f"{FIT} {method}", fails=True)
