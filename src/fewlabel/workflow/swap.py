"""Makes a run's baseline its model, or undoes that."""

import shutil
from functools import partial

import numpy as np

from fewlabel.encoders import FeatureStore
from fewlabel.evaluation.assessment import Assessment
from fewlabel.model.saving import MODEL_FOLDER, save_model
from fewlabel.report import Report
from fewlabel.report.build import prediction_facts
from fewlabel.workflow.folder import new_run, write_results
from fewlabel.workflow.opened import ROWS_FILE, OpenedRun
from fewlabel.workflow.request import REQUEST_FILE


def swap_models(run: OpenedRun, report: Report, assessment: Assessment) -> Report:
    model, dataset = run.model.swapped(), run.dataset
    predictions = model.predict(dataset.inputs)
    facts = prediction_facts(
        dataset,
        predictions.probabilities,
        predictions.indices,
        predictions.novelty,
        partial(model.vectors, FeatureStore(model.encoders, dataset.inputs)),
        np.array([each["share"] for each in report["classes"]], dtype=float),
        report["seed"],
    )
    facts["uses_baseline"] = model.replaced is not None
    report = Report(report.facts | facts).reassessed(assessment)
    with new_run(run.folder) as draft:
        for name in (REQUEST_FILE, ROWS_FILE):
            shutil.copy2(run.folder / name, draft / name)
        save_model(model, run.settings, draft / MODEL_FOLDER)
        write_results(run.source, model.columns(predictions.keeping(dataset)), report, draft)
    return report
