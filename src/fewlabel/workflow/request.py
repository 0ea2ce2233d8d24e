"""What a fit was asked to do. Its run keeps that, to find the rows again and to refit."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from fewlabel.core.errors import FewLabelError
from fewlabel.data import Source, read_classes, read_source
from fewlabel.data.io.formats.folder_layout import Split
from fewlabel.data.labels.stated_shares import shares_from_text
from fewlabel.fit.config import FitConfig
from fewlabel.methods.catalog import method_from_text

REQUEST_FILE = "fit.json"
_FORMAT = 2


@dataclass(frozen=True)
class Request:
    """The options of `fewlabel fit`. Paths are as typed, and start from `folder`."""

    data: str
    label: str = "label"
    inputs: list[str] | None = None
    unlabeled: list[str] | None = None
    test: str | None = None
    method: str = "auto"
    encoders: list[str] | None = None
    network: str | None = None
    changes: list[str] | None = None
    effort: str = "full"
    time_limit: float | None = None
    seed: int = 0
    add_labels: list[str] | None = None
    unlabeled_value: str | None = None
    group: str | None = None
    classes: str | None = None
    shares: list[str] | None = None
    task: str = "classify"
    encoding: str | None = None
    roles: list[str] | None = None
    metric: str | None = None
    positive: str | None = None
    folder: str = field(default_factory=lambda: str(Path.cwd()))
    is_stored: bool = False  # read from a run folder, so it may not name code to import

    def settings(self) -> FitConfig:
        method = method_from_text(
            self.method, self.changes or [], self.task, may_import=not self.is_stored
        )
        options = (self.network, self.encoders, self.effort, self.time_limit, self.seed, self.task)
        settings = FitConfig.checked(method, *options)
        if self.task == "generate" and (
            self.classes or self.shares or self.add_labels or self.metric or self.positive
        ):
            raise FewLabelError(
                "Generation has no classes. Leave out --classes, --shares, --add-labels, --metric "
                "and --positive."
            )
        classes = read_classes(Path(self.classes), self.encoding) if self.classes else None
        return replace(
            settings,
            classes=classes,
            shares=shares_from_text(self.shares or []),
            metric=self.metric,
            positive=self.positive,
        )

    def source(self, start: Path = Path(), split: Split | None = "train") -> Source:
        source = read_source(start / self.data, self.encoding, split)
        for pool in self.unlabeled or []:
            source = source.extend(read_source(start / pool, self.encoding, split))
        return source

    def write(self, run: Path) -> None:
        options = {key: value for key, value in asdict(self).items() if key != "is_stored"}
        content = {"format": _FORMAT, "options": options}
        (run / REQUEST_FILE).write_text(json.dumps(content, indent=1) + "\n", "utf-8")

    @classmethod
    def read(cls, run: Path) -> "Request":
        try:
            options = dict(json.loads((run / REQUEST_FILE).read_bytes())["options"])
            if isinstance(pool := options.get("unlabeled"), str):  # Format 1 had at most one.
                options["unlabeled"] = [pool] if pool else None
            return cls(**options, is_stored=True)
        except (ValueError, KeyError, TypeError):
            raise FewLabelError(f"{run / REQUEST_FILE} is damaged. Fit again.") from None
