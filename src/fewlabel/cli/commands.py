"""The commands. Each imports the library when it runs, so that --help is instant."""

import shlex
import time
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fewlabel import FewLabelError, __version__
from fewlabel.cli.options import (
    Effort,
    Encoders,
    Encoding,
    Group,
    GuessColumns,
    InputColumns,
    LabelColumns,
    LabelSeparator,
    Network,
    Precision,
    Roles,
    RunOrModel,
    RunPath,
    Size,
    StrictCommand,
    TaskName,
    UnlabeledRows,
    UnlabeledValue,
)
from fewlabel.cli.study import study
from fewlabel.core import processes

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
command = partial(app.command, cls=StrictCommand)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"fewlabel {__version__}")
        raise typer.Exit


@app.callback()
def options(
    context: typer.Context,
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Classify texts, images or table rows from a few labels, and learn whether the rest helped."""
    if processes.is_helper() and context.invoked_subcommand not in ("fit", "predict"):
        raise typer.Exit  # Only those two are shared out.


@command()
def fit(
    data: Annotated[
        str,
        Argument(
            metavar="DATA",
            help="A CSV, TSV, JSON Lines, Parquet or xlsx file, or a folder of images or texts.",
        ),
    ],
    out: Annotated[Path, Option(metavar="RUN", help="The folder to write.")],
    label: LabelColumns = None,
    label_separator: LabelSeparator = None,
    inputs: InputColumns = None,
    roles: Roles = None,
    unlabeled: UnlabeledRows = None,
    test: Annotated[
        str | None,
        Option(
            metavar="PATH",
            help="Labeled rows for the verdict, never trained on. Default: any test split of DATA.",
        ),
    ] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="See `fewlabel methods`, or MODULE:CLASS for your own.")
    ] = "auto",
    encoders: Encoders = None,
    network: Network = None,
    changes: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="A setting of the method, or recipe=NAME; repeatable.",
        ),
    ] = None,
    effort: Effort = "full",
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Fit fewer candidates or steps to keep it.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same result.")] = 0,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the training that was stopped in this RUN.")
    ] = False,
    add_labels: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="A file from suggest or audit, filled in, which RUN then keeps; repeatable.",
        ),
    ] = None,
    forget_labels: Annotated[
        bool, Option("--forget-labels", help="Drop the labels that --add-labels gave RUN before.")
    ] = False,
    shares: Annotated[
        list[str] | None,
        Option(metavar="CLASS=SHARE", help="A class's known share of the rows; repeatable."),
    ] = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="accuracy|f1",
            help="What predictions and the verdict aim at. Default: accuracy, keeping every class.",
        ),
    ] = None,
    positive: Annotated[
        str | None,
        Option(metavar="CLASS", help="The class to find. Labels of this class alone are enough."),
    ] = None,
    unlabeled_value: UnlabeledValue = None,
    group: Group = None,
    classes: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="The classes, with any descriptions. With texts, pictures or a teacher, "
            "they need no labels.",
        ),
    ] = None,
    guesses: GuessColumns = None,
    teachers: Annotated[
        list[str] | None,
        Option(
            "--teacher",
            metavar="MODEL|URL",
            help="A zero-shot model, or an OpenAI-compatible API as URL or URL#MODEL; repeatable.",
        ),
    ] = None,
    teacher_rows: Annotated[
        int | None,
        Option(metavar="N", min=1, help="The most rows that each teacher gets. Default: 300."),
    ] = None,
    task: TaskName = "classify",
    encoding: Encoding = None,
) -> None:
    """Fit a model, label every row, and report whether the unlabeled rows helped."""
    given = dict(locals())
    del given["out"], given["resume"], given["forget_labels"], given["label"]
    started = time.monotonic()  # before the imports, which count against a time limit
    from fewlabel.report.report import HTML_FILE
    from fewlabel.workflow.folder import RunFolder
    from fewlabel.workflow.on_files import fit_run
    from fewlabel.workflow.options import FitOptions, label_options

    run = fit_run(FitOptions(**given, **label_options(label)), out, resume, started, forget_labels)
    if not processes.is_helper():
        typer.echo(f"\n{RunFolder(out).report(run)}\nReport: {out / HTML_FILE}")


@command()
def predict(
    run: RunOrModel,
    data: Annotated[Path, Argument(metavar="DATA", help="A file or folder of new rows.")],
    out: Annotated[
        Path, Option(metavar="FILE", help="The file to write; its extension sets the format.")
    ],
    scores: Annotated[
        bool, Option("--scores", help="Also add score_CLASS, the probability of each class.")
    ] = False,
    encoding: Encoding = None,
) -> None:
    """Add a prediction, a confidence and a novelty flag to new rows."""
    from fewlabel.workflow.predict import predict_file

    lines = predict_file(run, data, out, encoding, scores)
    if not processes.is_helper():
        typer.echo("\n".join(lines))


@command()
def evaluate(
    run: RunOrModel,
    test: Annotated[Path, Argument(metavar="TEST", help="Labeled rows that were not trained on.")],
    unlabeled_value: UnlabeledValue = None,
    robustness: Annotated[
        bool, Option("--robustness", help="Also under attacks, corruptions or typos.")
    ] = False,
    rows: Annotated[
        int | None, Option(metavar="N", min=1, help="For --robustness: how many test rows.")
    ] = None,
    precision: Precision = None,
    encoding: Encoding = None,
) -> None:
    """Measure the model and its baseline on a labeled file, and rewrite the report."""
    from fewlabel.model.saving import is_model
    from fewlabel.report.report import HTML_FILE
    from fewlabel.workflow.on_files import evaluate_model, evaluate_run

    if is_model(run):
        if robustness or precision is not None:
            raise FewLabelError(
                f"{run} is a saved model, and --precision and --robustness need a run, whose "
                "report keeps their results. Name a folder that `fewlabel fit` wrote."
            )
        typer.echo(evaluate_model(run, test, unlabeled_value, encoding))
        return
    report = evaluate_run(run, test, unlabeled_value, robustness, rows, encoding, precision)
    typer.echo(f"{report}\nReport: {run / HTML_FILE}")


@command()
def audit(
    run: RunPath,
    size: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=5000,
            help="How many rows. Default: 50, or for --precision 0.95, 200.",
        ),
    ] = None,
    precision: Precision = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write rows to label here.")] = None,
    answers: Annotated[
        Path | None, Option(metavar="FILE", help="That file, filled in. Rewrites the report.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", min=0, help="For a model's first draw. Default: random.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Of --answers, if it was not saved as UTF-8.")
    ] = None,
) -> None:
    """Draw random rows to label, to settle the verdict or to find which rows to accept."""
    from fewlabel.core.wording import counted
    from fewlabel.report.report import HTML_FILE
    from fewlabel.workflow.on_files import answer_audit, write_audit

    if answers and not out:
        typer.echo(f"{answer_audit(run, answers, encoding)}\nReport: {run / HTML_FILE}")
    elif out and not answers:
        drawn, how = write_audit(run, size, out, seed, precision)
        typer.echo(
            f"Wrote {counted(drawn, 'row')} to {out}. Label each with {how}, then run:\n"
            + shlex.join(["fewlabel", "audit", str(run), "--answers", str(out)])
        )
    else:
        raise FewLabelError("Give either --out to draw rows, or --answers once they are labeled.")


@command()
def suggest(
    source: Annotated[
        Path, Argument(metavar="RUN|DATA", help="A run, or rows that have no labels yet.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="Write rows to label here.")],
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="After RUN: other rows to pick from.")
    ] = None,
    size: Size = 50,
    of_class: Annotated[
        str | None,
        Option("--class", metavar="NAME", help="Pick the rows likeliest to be of this class."),
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", min=0, max=2**32 - 1, help="The same seed picks the same rows.")
    ] = 0,
    label: Annotated[str, Option(metavar="COL", help="For DATA, as in fit.")] = "label",
    inputs: Annotated[
        list[str] | None, Option("--input", metavar="COL", help="For DATA, as in fit.")
    ] = None,
    roles: Annotated[
        list[str] | None, Option("--role", metavar="COL=ROLE", help="For DATA, as in fit.")
    ] = None,
    encoder: Annotated[
        list[str] | None, Option(metavar="NAME", help="For DATA, as in fit.")
    ] = None,
    unlabeled_value: UnlabeledValue = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="For DATA, as in fit.")] = None,
) -> None:
    """Pick the rows whose labels would improve the model most."""
    from fewlabel.core import progress
    from fewlabel.core.wording import counted
    from fewlabel.model.saving import is_model
    from fewlabel.workflow.folder import RunFolder
    from fewlabel.workflow.on_files import open_with_page_labels, write_suggestions
    from fewlabel.workflow.options import FitOptions
    from fewlabel.workflow.run import Run

    if not (RunFolder(source).is_run() or is_model(source)):
        if data or of_class:
            raise FewLabelError(f"{source} is no run, which --class and a second path need.")
        given = FitOptions(
            data=str(source),
            label=label,
            inputs=inputs,
            encoders=encoder,
            seed=seed,
            unlabeled_value=unlabeled_value,
            encoding=encoding,
            roles=roles,
        )
        run = Run.start(given)
        progress.notice(*run.dataset.notes)
        if len(given.own_labels(run.source)):
            progress.notice("Some rows have labels. To pick by what they teach, give a fitted run.")
    elif any((inputs, roles, encoder, unlabeled_value, encoding and not data, label != "label")):
        raise FewLabelError("A run reads its rows as its fit did. Leave out the options for DATA.")
    else:
        run = open_with_page_labels(source)
    count = write_suggestions(run, size, out, seed, of_class, data, encoding)
    typer.echo(
        f"Wrote {counted(count, 'row')} to {out}. Label each with {run.how_to_answer}, "
        f"then run fit with:\n--add-labels {shlex.quote(str(out))}"
    )


@command("label")
def label_in_browser(
    source: Annotated[
        Path, Argument(metavar="RUN|DATA", help="A run, or with --out the rows to begin one on.")
    ],
    out: Annotated[
        Path | None, Option(metavar="RUN", help="For DATA: the folder of labels and model.")
    ] = None,
    classes: Annotated[
        str | None, Option(metavar="FILE", help="The classes, with any descriptions.")
    ] = None,
    guesses: GuessColumns = None,
    label: LabelColumns = None,
    label_separator: LabelSeparator = None,
    inputs: InputColumns = None,
    roles: Roles = None,
    unlabeled: UnlabeledRows = None,
    encoders: Encoders = None,
    unlabeled_value: UnlabeledValue = None,
    group: Group = None,
    task: Annotated[
        str | None, Option(metavar="classify|multilabel", help="multilabel: several labels a row.")
    ] = None,
    encoding: Encoding = None,
    size: Annotated[
        int,
        Option(
            metavar="N",
            min=1,
            max=5000,
            help="The rows in an audit of the verdict, and the most labels between two refits.",
        ),
    ] = 50,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Label rows in the browser while the model refits, then audit it and accept rows."""
    given = {name: value for name, value in locals().items() if value is not None}
    for name in ("source", "out", "size", "port", "browser", "label"):
        given.pop(name, None)
    from fewlabel.server.labeling.server import serve
    from fewlabel.server.labeling.start import session_on
    from fewlabel.workflow.options import label_options

    given |= label_options(label)
    serve(session_on(source, out, given, size), port, browser, typer.echo)


@command()
def serve(
    run: RunOrModel,
    host: Annotated[
        str, Option("--host", metavar="HOST", help="Beyond loopback, requests need a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8000,
) -> None:
    """Label rows over HTTP: POST /predict."""
    from fewlabel.server.prediction import server

    server.serve(run, host, port, typer.echo)


command()(study)


@command()
def export(
    run: RunOrModel, out: Annotated[Path, Option(metavar="DIR", help="The folder to write.")]
) -> None:
    """Write the model as ONNX, with a script that runs it without fewlabel or torch."""
    from fewlabel.workflow.on_files import export_run

    checked, script = export_run(run, out), shlex.quote(str(out / "predict.py"))
    typer.echo(f"Wrote {out}. {checked} To run it: python {script} FILE")


@command()
def methods() -> None:
    """List every method, what it suits, and its settings."""
    from fewlabel.cli.listing import method_list

    typer.echo(method_list())
