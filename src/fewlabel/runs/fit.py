"""Makes a run folder."""

from dataclasses import dataclass
from pathlib import Path

from fewlabel.core.atomic import new_folder
from fewlabel.core.errors import FewLabelError
from fewlabel.data import Dataset, Source
from fewlabel.estimators.fitting import fit_model
from fewlabel.estimators.saving import is_model, is_vacant, save_model
from fewlabel.estimators.settings import Settings
from fewlabel.report import Report
from fewlabel.report.report import HTML_FILE, JSON_FILE
from fewlabel.runs.evaluate import TestSet
from fewlabel.runs.predict import write_predictions

MODEL_FOLDER = "model"
_OWNED = (MODEL_FOLDER, "predictions.csv", "predictions.parquet", HTML_FILE, JSON_FILE)


@dataclass(frozen=True)
class Run:
    report: Report
    predictions: Path


def check_replaceable(out: Path) -> None:
    if not is_vacant(out) and not (is_model(out / MODEL_FOLDER) and (out / JSON_FILE).is_file()):
        raise FewLabelError(
            f"{out} exists and is not a fewlabel run, so it is left alone. "
            "Name a new folder with --out."
        )


def fit_run(
    source: Source, dataset: Dataset, settings: Settings, out: Path, test: TestSet | None = None
) -> Run:
    """Fit and write a run. An earlier run in `out` stays whole until the new one is."""
    check_replaceable(out)
    name = f"predictions{source.suffix}"
    # Entered first, so that a folder that cannot be written is known before the work is done.
    with new_folder(out, _OWNED) as draft:
        fit = fit_model(dataset, settings, source.name)
        report = fit.report.reassessed(test.assess(fit.model)) if test else fit.report
        save_model(fit.model, settings, draft / MODEL_FOLDER)
        write_predictions(source, fit.model, fit.predictions.keeping(dataset.labels), draft / name)
        report.write(draft)
        check_replaceable(out)
    return Run(report, out / name)
