"""What a saved model keeps of its encoder, and how that leads back to the encoder's files."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

from fewlabel.core.errors import FewLabelError
from fewlabel.encoders.pretrained import files, hub
from fewlabel.encoders.pretrained.files import Sort
from fewlabel.encoders.pretrained.quiet import first_line


@dataclass(frozen=True)
class ModelReference:
    """Names a pretrained model at an exact revision, on the hub or in a folder."""

    name: str  # on the hub; for a folder, only for display
    revision: str  # the hub's commit, or a hash of the folder's content
    size: int  # most tokens at once, or pixels a side
    folder: str | None = None  # None for a hub model

    sort: ClassVar[Sort]

    @classmethod
    def named(cls, given: str) -> Self:
        """Find or fetch a folder or a hub's `NAME[@REVISION]`. Either may end in `:SIZE`."""
        sized = None if Path(given).is_dir() else re.fullmatch(r"(.+):([0-9]{1,9})", given)
        name, size = (sized[1], int(sized[2])) if sized else (given, None)
        with cls.explained(name):
            if name and (path := Path(name).expanduser().resolve()).is_dir():
                files.check_settings(path, name, cls.sort)
                files.check_weights(path, name)
                size = cls._choose_size(path, name, size)
                model = cls(path.name, files.content_hash(path), size, str(path))
            else:
                name, _, revision = name.partition("@")
                path = hub.snapshot(name, cls.sort, revision or None)
                model = cls(name, path.name, cls._choose_size(path, name, size))
            return model._with_settings(path)

    def _with_settings(self, path: Path) -> Self:
        """Add what else decides a vector, so that it is stored and never looked up again."""
        raise NotImplementedError

    @staticmethod
    def _choose_size(path: Path, name: str, asked: int | None) -> int:
        """Give the model's own size, or the one asked for if the model can take it."""
        raise NotImplementedError

    @classmethod
    @contextmanager
    def explained(cls, name: str) -> Iterator[None]:
        """Turn whatever a damaged or unusual model makes its libraries raise into one message."""
        try:
            yield
        except (FewLabelError, MemoryError):
            raise
        except Exception as error:
            raise FewLabelError(
                f"Cannot use {name} as an encoder of {cls.sort}s: {first_line(error)}. Download or "
                f"save it again, name another model, or use {files.OFFLINE_ENCODER[cls.sort]}."
            ) from error

    @property
    def label(self) -> str:
        return f"{self.name.rpartition('/')[2]}:{self.size}"

    @property
    def _pools_by_mean(self) -> bool:
        """Whether this is known to be a text model that needs no files on pooling."""
        return False

    def checked_folder(self) -> Path:
        """Give the folder that holds this very revision, fetching it if need be."""
        if self.folder is None:
            path = hub.snapshot(self.name, self.sort, self.revision, self._pools_by_mean)
            if path.name != self.revision:
                raise FewLabelError(f"{self.revision} is no commit of {self.name} on the hub.")
        else:
            path = Path(self.folder)
            # The revision names cache entries, so it is never taken on trust.
            if not path.is_absolute() or files.content_hash(path) != self.revision:
                raise FewLabelError(
                    f"The encoder in {self.folder} is missing or has changed since the fit. "
                    "Restore its files, or fit again."
                )
            files.check_settings(path, self.name, self.sort)
            files.check_weights(path, self.name)
        self._choose_size(path, self.name, self.size)
        return path

    def identity(self, path: Path) -> tuple:
        """What decides the vectors, wherever the files lie."""
        pooling = [kind for kind, _ in files.modules(path)]
        hub_name = self.name if self.folder is None else ""
        return self.sort, hub_name, self.revision, self.size, pooling

    def bundle(self, model_folder: Path) -> Self:
        """Copy a folder's model into a saved model. Store the result; `located` makes it usable."""
        if self.folder is None:
            return self
        source, relative = self.checked_folder(), f"encoders/{self.revision[:16]}"
        for name in files.model_files(source):
            target = model_folder / relative / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.resolve() != (source / name).resolve():
                shutil.copyfile(source / name, target)
        return replace(self, folder=relative)

    def located(self, model_folder: Path) -> Self:
        """Point a loaded reference at the files that were bundled with it."""
        if self.folder is None:
            return self
        root = model_folder.resolve()
        path = (root / self.folder).resolve()
        if not path.is_relative_to(root) or any(
            not entry.resolve().is_relative_to(root) for entry in path.rglob("*")
        ):
            raise FewLabelError(
                f"The model in {model_folder} refers to files outside its folder, which fewlabel "
                "never reads. Fit it again, or ask for a whole copy."
            )
        return replace(self, folder=str(path))
