"""What a user may change between two runs of a study without changing a setting's name."""

import hashlib
import inspect
import os
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

from fewlabel.fitting.config import FitConfig


def contents(settings: FitConfig) -> str:
    """A text that changes whenever a fit's own code, weights or model folders change.

    It is part of the key under which the fit's result is stored.
    """
    given = [*settings.method.get_params().values(), settings.network, *settings.encoders]
    return _source(type(settings.method)) + "".join(map(_content, given))


def _source(kind: type) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(kind)
    return ""


def _content(value: Any) -> str:
    if hasattr(value, "state_dict"):
        from safetensors.torch import save

        weights = {name: w.cpu().contiguous().clone() for name, w in value.state_dict().items()}
        return _source(type(value)) + hashlib.sha256(save(weights)).hexdigest()
    if inspect.isfunction(value):
        used = inspect.getclosurevars(value)
        values = [*used.nonlocals.values(), *used.globals.values(), *(value.__defaults__ or ())]
        return _code(value.__code__) + repr([v for v in values if isinstance(v, int | float | str)])
    if isinstance(value, str | Path) and value and os.path.isdir(value):  # noqa: PTH112
        files = sorted(path for path in Path(value).rglob("*") if path.is_file())
        return repr([(path.name, path.stat().st_mtime_ns) for path in files])
    return ""


def _code(code: CodeType) -> str:
    constants = [_code(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return repr((code.co_code, code.co_names, constants))
