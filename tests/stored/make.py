"""Writes a small model of each kind in the present format. Run it once for a new format."""

import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import tiny_models
from samples import stored_cases

from fewlabel import FewLabelClassifier, FewLabelGenerator
from fewlabel.model.saving import FORMAT
from fewlabel.workflow.label_store import GivenLabels, LabelStore
from fewlabel.workflow.on_files import fit_run, write_audit
from fewlabel.workflow.options import FitOptions


def write_models(folder):
    tiny_models.WIDTHS |= {"hidden_size": 8, "intermediate_size": 8}
    models = [
        tiny_models.tiny_text(Path("bert")),
        tiny_models.tiny_text(Path("masked"), head="AutoModelForMaskedLM"),
        tiny_models.tiny_image(Path("vision")),
        tiny_models.tiny_writer(Path("writer")),
    ]
    expected = {}
    for name, (rows, labels, options) in stored_cases(models).items():
        fitted = (FewLabelGenerator if name == "writer" else FewLabelClassifier)(**options)
        fitted.fit(rows, labels).save(folder / name)
        found = (
            fitted.predict if name == "writer" else lambda x, m=fitted: m.predict_proba(x).round(6)
        )
        expected[name] = found(rows[:6]).tolist()
        if name == "lstm":
            fitted.report_.write(folder)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


def write_run(run):
    table, labels, _ = stored_cases()["table"]
    table.assign(label=[str(n) if n >= 0 else "" for n in labels]).to_csv("rows.csv", index=False)
    fitted = fit_run(FitOptions("rows.csv", method="poisson"), run)
    write_audit(run, 2, Path("audit.csv"), seed=0)
    GivenLabels(LabelStore(run), "label", fitted.record.fingerprints).put(8, "0", None)
    content = json.loads((run / "fit.json").read_text())
    content["options"]["folder"] = content["folder_from_run"] = "."  # in place of local paths
    (run / "fit.json").write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    folder = Path(__file__).resolve().parent / f"format-{FORMAT}"
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_models(folder)
        write_run(folder / "run")
    for page in folder.rglob("report.html"):
        page.unlink()
