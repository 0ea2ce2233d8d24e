"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

RunFolder = Annotated[Path, Argument(metavar="RUN", help="The folder that `fit` wrote.")]
Size = Annotated[int, Option(metavar="N", min=1, max=5000, help="How many rows.")]
UnlabeledValue = Annotated[
    str | None,
    Option(metavar="TEXT", help="A label that means no label, such as -1. '' says none does."),
]
LabelColumn = Annotated[
    str, Option(metavar="COL", help="The column of labels. A blank means unlabeled.")
]
InputColumns = Annotated[
    list[str] | None,
    Option("--input", metavar="COL", help="A column to learn from; repeatable. Default: inferred."),
]
UnlabeledRows = Annotated[
    str | None, Option(metavar="PATH", help="A second file or folder of unlabeled rows.")
]
Encoders = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="A Hugging Face model or its folder, tfidf, pixels or embeddings; repeatable.",
    ),
]
Network = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="For a trained method: such as mlp, wrn-28-2, lstm or a Hugging Face model.",
    ),
]
Effort = Annotated[
    str, Option(metavar="fast|full", help="fast keeps to frozen features; full may fine-tune.")
]
Group = Annotated[
    str | None, Option(metavar="COL", help="Rows with the same value here are held out together.")
]
