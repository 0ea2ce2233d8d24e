"""Writes a small model of each kind in the present format. Run it once for a new format."""

import json
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))

import tiny_models
from samples import own_network_case, stored_cases, tickets

from fewlabel import FewLabelClassifier, FewLabelGenerator, FewLabelMultiLabelClassifier, fit
from fewlabel.core.outputs import RECORD, checksum
from fewlabel.fitting.mlp import train_mlp
from fewlabel.model.saving import FORMAT
from fewlabel.workflow.batch_files import BATCH_FILE
from fewlabel.workflow.label_store import GivenLabels, LabelStore
from fewlabel.workflow.on_files import fit_run, write_audit
from fewlabel.workflow.options import FitOptions

ESTIMATORS = {"writer": FewLabelGenerator, "tags": FewLabelMultiLabelClassifier}


def write_models(folder):
    tiny_models.WIDTHS |= {"hidden_size": 8, "intermediate_size": 8}
    models = [
        tiny_models.tiny_text(Path("bert")),
        tiny_models.tiny_text(Path("masked"), head="AutoModelForMaskedLM"),
        tiny_models.tiny_image(Path("vision")),
        tiny_models.tiny_writer(Path("writer")),
    ]
    records = {"expected": {}, "novelty": {}, "predictions": {}}
    cases = stored_cases(models) | {"own-network": own_network_case()}
    for name, (rows, labels, options) in cases.items():
        fitted = ESTIMATORS.get(name, FewLabelClassifier)(**options)
        fitted.fit(rows, labels).save(folder / name)
        if name == "writer":
            records["expected"][name] = fitted.predict(rows[:6])
            continue
        records["novelty"][name] = fitted.novelty(rows).round(6)
        if name == "own-network":
            records[name] = fitted.predict_proba(rows).round(6)
        else:
            records["expected"][name] = fitted.predict_proba(rows[:6]).round(6)
            records["predictions"][name] = fitted.predict(rows)
        if name == "lstm":
            fitted.report_.write(folder)
    for name, record in records.items():
        text = json.dumps(record, default=lambda array: array.tolist())
        (folder / f"{name}.json").write_text(text + "\n")


def write_run(run):
    table, labels, _ = stored_cases()["table"]
    table.assign(label=[str(n) if n >= 0 else "" for n in labels]).to_csv("rows.csv", index=False)
    fitted = fit_run(FitOptions("rows.csv", method="poisson"), run)
    write_audit(run, 2, Path("audit.csv"), seed=0)
    GivenLabels(LabelStore(run), "label", fitted.record.fingerprints).put(8, "0", None)
    remove_local_paths(run)


def write_audited_run(folder):
    """A run with added labels, of its own rows and of others, answers, and a threshold."""
    frame, truth = tickets(120)
    frame.loc[100:, "text"] = [f"please help with number {row}" for row in frame.index[100:]]
    other, other_truth = tickets(30, seed=1)
    run = fit(frame, encoder="tfidf")

    def filled(rows, labels=truth):
        return rows.assign(label=labels[rows.index])

    run.add_labels(filled(run.suggest(4)))
    run.add_labels(filled(run.suggest(2, other[["text"]]), other_truth))
    run.refit()
    run.add_answers(filled(run.audit(10, seed=0)))
    run.add_answers(filled(run.audit(60, precision=0.85, seed=0)))
    run.add_labels(filled(run.suggest(2)))
    run.save(folder)
    remove_local_paths(folder)


def remove_local_paths(run):
    """Put "." for the folder of the fit, and update the checksums of the files that name it."""
    here, record = Path.cwd(), run / RECORD
    for file in filter(Path.exists, [run / "fit.json", run / BATCH_FILE]):
        earlier, text = checksum(file), file.read_text()
        file.write_text(text.replace(os.path.relpath(here, run), ".").replace(str(here), "."))
        record.write_text(record.read_text().replace(earlier, checksum(file)))


def train_narrow_mlp(vectors, targets, extra, noise, width, *others):
    return train_mlp(vectors, targets, extra, noise, 16, *others)


if __name__ == "__main__":
    folder = Path(__file__).resolve().parent / f"format-{FORMAT}"
    folder.mkdir()
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(scratch),
        # A model states these sizes, so small ones change nothing of the format.
        patch.multiple("fewlabel.encoders.choice", SMALL_TERMS=32, HASHED_TERMS=64),
        patch("fewlabel.fitting.distillation.train_mlp", train_narrow_mlp),
    ):
        write_models(folder)
        write_run(folder / "run")
        write_audited_run(folder / "audited-run")
    for page in folder.rglob("report.html"):
        page.unlink()
