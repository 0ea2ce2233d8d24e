"""The commands. Each imports the library when it runs, so that --help is instant."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fewlabel import FewLabelError, __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

RunFolder = Annotated[Path, Argument(metavar="RUN", help="The folder that `fit` wrote.")]
UnlabeledValue = Annotated[
    str | None,
    Option(metavar="TEXT", help="A label that means no label, such as -1. '' says none does."),
]


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"fewlabel {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Classify texts, images or table rows from a few labels, and learn whether the rest helped."""


@app.command()
def fit(
    data: Annotated[
        Path,
        Argument(
            metavar="DATA", help="A CSV, TSV, JSON Lines, Parquet or xlsx file, or an image folder."
        ),
    ],
    out: Annotated[Path, Option(metavar="RUN", help="The folder to write.")],
    label: Annotated[
        str, Option(metavar="COL", help="The column of labels. A blank means unlabeled.")
    ] = "label",
    inputs: Annotated[
        list[str] | None,
        Option(
            "--input", metavar="COL", help="A column to learn from; repeatable. Default: inferred."
        ),
    ] = None,
    unlabeled: Annotated[
        Path | None, Option(metavar="PATH", help="A second file or folder of unlabeled rows.")
    ] = None,
    test: Annotated[
        Path | None,
        Option(metavar="PATH", help="Labeled rows to base the verdict on. Never trained on."),
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="See `fewlabel methods`.")] = "auto",
    encoder: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A Hugging Face model or its folder, tfidf, pixels or embeddings; repeatable.",
        ),
    ] = None,
    network: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="For a trained method: such as mlp, wrn-28-2, lstm or a Hugging Face model.",
        ),
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="A setting of the method, or recipe=NAME; repeatable.",
        ),
    ] = None,
    effort: Annotated[
        str,
        Option(metavar="fast|full", help="fast keeps to frozen features; full may fine-tune."),
    ] = "full",
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Fit fewer candidates or steps to keep it.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same result.")] = 0,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the training that was stopped in this RUN.")
    ] = False,
    unlabeled_value: UnlabeledValue = None,
    group: Annotated[
        str | None,
        Option(metavar="COL", help="Rows with the same value here are held out together."),
    ] = None,
    classes: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="The classes, with any descriptions. Texts then need no labels."
        ),
    ] = None,
    task: Annotated[
        str, Option(metavar="classify|generate", help="generate learns to write target texts.")
    ] = "classify",
) -> None:
    """Fit a model, label every row, and report whether the unlabeled rows helped."""
    started = time.monotonic()  # before the imports, which count against a time limit
    from fewlabel.data import Dataset, dataset_from_source, read_classes, read_source
    from fewlabel.data.pairs import Pairs, pairs_from_source
    from fewlabel.estimators.clock import Clock
    from fewlabel.estimators.settings import Settings
    from fewlabel.methods.catalog import method_from_text
    from fewlabel.runs.evaluate import TestSet
    from fewlabel.runs.fit import check_replaceable, fit_run

    chosen = method_from_text(method, changes or [], task)
    settings = Settings.checked(chosen, network, encoder, effort, time_limit, seed, task)
    if classes and task == "generate":
        raise FewLabelError("Generation has no classes. Leave out --classes.")
    check_replaceable(out)

    source = read_source(data)
    if unlabeled is not None:
        source = source.extend(read_source(unlabeled))
    columns: dict[str, Any] = {
        "label": label,
        "inputs": inputs,
        "group": group,
        "unlabeled_value": unlabeled_value,
    }
    dataset: Dataset | Pairs
    if task == "generate":
        dataset, known = pairs_from_source(source, **columns), None
    else:
        dataset = dataset_from_source(
            source, **columns, classes=read_classes(classes) if classes else None
        )
        known = dataset.classes
    test_set = TestSet.read(test, dataset.inputs.schema, known, unlabeled_value) if test else None
    clock = Clock(settings.time_limit, started)
    run = fit_run(source, dataset, settings, clock, out, test_set, resume)
    typer.echo(f"\n{run.report}\nPredictions: {run.predictions}\nReport: {run.page}")


@app.command()
def predict(
    run: RunFolder,
    data: Annotated[Path, Argument(metavar="DATA", help="A file or folder of new rows.")],
    out: Annotated[
        Path, Option(metavar="FILE", help="The file to write; its extension sets the format.")
    ],
) -> None:
    """Add a prediction, a confidence and a novelty flag to new rows."""
    from fewlabel.data.wording import counted
    from fewlabel.runs.predict import predict_file

    typer.echo(f"Wrote {counted(predict_file(run, data, out), 'prediction')} to {out}")


@app.command()
def evaluate(
    run: RunFolder,
    test: Annotated[Path, Argument(metavar="TEST", help="Labeled rows that were not trained on.")],
    unlabeled_value: UnlabeledValue = None,
) -> None:
    """Measure the model and its baseline on a labeled file, and rewrite the report."""
    from fewlabel.report.report import HTML_FILE
    from fewlabel.runs.evaluate import evaluate_run

    typer.echo(f"{evaluate_run(run, test, unlabeled_value)}\nReport: {run / HTML_FILE}")


@app.command()
def methods() -> None:
    """List every method, what it suits, and its settings."""
    from fewlabel.cli.listing import method_list

    typer.echo(method_list())
