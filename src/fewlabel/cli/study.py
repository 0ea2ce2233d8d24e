"""The command `study`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fewlabel import FewLabelError
from fewlabel.cli.options import (
    Effort,
    Encoders,
    Encoding,
    Group,
    InputColumns,
    LabelColumn,
    Network,
    Roles,
    UnlabeledRows,
)


def _sizes(help: str) -> Any:
    return Option(metavar="N,...", help=help)


def study(
    kind: Annotated[
        str, Argument(metavar="KIND", help="compare, labels, unlabeled, mismatch or validation.")
    ],
    data: Annotated[
        str,
        Argument(
            metavar="DATA", help="Labeled rows, a published set, or a Hugging Face set's name."
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write, or to resume in.")],
    test: Annotated[
        str | None, Option(metavar="PATH", help="Default: the set's own, or a fifth of DATA.")
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Or MODULE:CLASS for your own; repeatable. Default: auto."),
    ] = None,
    seeds: Annotated[int, Option(metavar="N", min=1, help="How many draws of labels.")] = 3,
    seed: Annotated[int, Option(metavar="N", min=0, help="The first draw's seed.")] = 0,
    labels: Annotated[list[str] | None, _sizes("Labels in all. Default: 10 a class.")] = None,
    pool: Annotated[list[str] | None, _sizes("Unlabeled rows. Default: all the rest.")] = None,
    validation: Annotated[list[str] | None, _sizes("Rows in a validation set.")] = None,
    trials: Annotated[
        int | None, Option(metavar="N", min=1, help="compare: for each method. Default: 10.")
    ] = None,
    known: Annotated[
        list[str] | None, Option(metavar="CLASS", help="mismatch: one that is labeled; repeatable.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Or METHOD.KEY=VALUE for one; repeatable."),
    ] = None,
    network: Network = None,
    transfer_network: Annotated[
        str | None, Option(metavar="NAME", help="The pretrained model of the transfer baseline.")
    ] = None,
    encoder: Encoders = None,
    effort: Effort = "fast",
    label: LabelColumn = "label",
    inputs: InputColumns = None,
    roles: Roles = None,
    unlabeled: UnlabeledRows = None,
    group: Group = None,
    encoding: Encoding = None,
    jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Fits at once. Default: one a core.")
    ] = None,
) -> None:
    """Hide labels of a labeled set, and test methods as Oliver et al. (2018) did."""
    from fewlabel.report.report import HTML_FILE
    from fewlabel.studies import running

    found = running.study(
        kind,
        data,
        out=out,
        test=test,
        methods=method or ["auto"],
        seeds=range(seed, seed + seeds),
        labels=_numbers("labels", labels),
        pool=_numbers("pool", pool),
        validation=_numbers("validation", validation),
        trials=trials,
        known=known or [],
        network=network,
        transfer_network=transfer_network,
        encoder=encoder,
        effort=effort,
        settings=changes or [],
        unlabeled=unlabeled or None,
        label=label,
        inputs=inputs,
        roles=roles,
        group=group,
        encoding=encoding,
        jobs=jobs,
    )
    typer.echo(f"\n{found}\nReport: {out / HTML_FILE}")


def _numbers(option: str, texts: list[str] | None) -> list[int]:
    parts = [part.strip() for text in texts or [] for part in text.split(",")]
    # 1,000 would otherwise be the two sizes 1 and 0.
    if not all(part.isdecimal() and not part.startswith("0") for part in parts):
        raise FewLabelError(f"--{option} takes whole numbers joined by commas, such as 250,1000.")
    return list(map(int, parts))
