"""The options that several commands share, and how all options are parsed."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand, TyperOption

from fewlabel import FewLabelError


class StrictCommand(TyperCommand):
    """Refuses a repeat of an option that takes one value, where Click would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Check for repeats, and then parse as usual."""
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(given).items():
            takes_one = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if takes_one and count > 1:
                raise FewLabelError(
                    f"{option.opts[0]} takes one value, and was given {count} times. Keep one."
                )
        return super().parse_args(ctx, args)


RunPath = Annotated[Path, Argument(metavar="RUN", help="The folder that `fit` wrote.")]
RunOrModel = Annotated[
    Path, Argument(metavar="RUN", help="The folder that `fit` wrote, or a saved model.")
]
Precision = Annotated[
    float | None,
    Option(metavar="P", help="Find the confidence from which rows are this precise, such as 0.95."),
]
Size = Annotated[int, Option(metavar="N", min=1, max=5000, help="How many rows.")]
UnlabeledValue = Annotated[
    str | None,
    Option(metavar="TEXT", help="A label that means no label, such as -1. '' says none does."),
]
LabelColumn = Annotated[
    str, Option(metavar="COL", help="The column of labels. A blank means unlabeled.")
]
LabelColumns = Annotated[
    list[str] | None,
    Option(
        "--label",
        metavar="COL",
        help="The column of labels; a blank means unlabeled. Repeat it for a 0/1 column a label. "
        "Default: label.",
    ),
]
LabelSeparator = Annotated[
    str | None, Option(metavar="TEXT", help="What joins several labels in a cell, such as ';'.")
]
TaskName = Annotated[
    str,
    Option(
        metavar="classify|multilabel|generate",
        help="multilabel gives a row any number of labels. generate writes target texts.",
    ),
]
InputColumns = Annotated[
    list[str] | None,
    Option("--input", metavar="COL", help="A column to learn from; repeatable. Default: inferred."),
]
Roles = Annotated[
    list[str] | None,
    Option(
        "--role",
        metavar="COL=ROLE",
        help="Read a column as text, category, number or date; repeatable. Default: inferred.",
    ),
]
UnlabeledRows = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="A further file or folder of unlabeled rows; repeatable."),
]
Encoding = Annotated[
    str | None,
    Option(metavar="NAME", help="Of your text files, such as cp1252 or utf-16. Default: UTF-8."),
]
Encoders = Annotated[
    list[str] | None,
    Option(
        "--encoder",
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
    str,
    Option(
        metavar="fast|full",
        help="fast uses small encoders. full downloads larger ones, which take longer.",
    ),
]
GuessColumns = Annotated[
    list[str] | None,
    Option(
        metavar="COL", help="A column of imperfect labels, as from rules or an LLM; repeatable."
    ),
]
Group = Annotated[
    str | None, Option(metavar="COL", help="Rows with the same value here are held out together.")
]
