"""How the user names a teacher, and what is stored of it."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from fewlabel.core.errors import FewLabelError

_FUNCTION = "function "


@dataclass(frozen=True)
class Remembered:
    """A teacher that is not asked again: only the answers in the cache count.

    Every URL that is read from a run or a model becomes one. Those files may be someone else's,
    and must not be able to send rows or the key anywhere.
    """

    name: str


NamedTeacher: TypeAlias = str | Callable[[Any], Any] | Remembered


def checked_teachers(given: Any) -> list[NamedTeacher]:
    """The teachers of an argument that takes one or several, without repeats."""
    teachers: list[NamedTeacher] = []
    for each in given if isinstance(given, list | tuple) else [] if given is None else [given]:
        teacher = os.fspath(each) if isinstance(each, os.PathLike) else each
        if not (teacher and isinstance(teacher, str | Remembered)) and not callable(teacher):
            raise FewLabelError(
                "A teacher must be a model's name or folder, a URL, a function, or a list of them."
            )
        if isinstance(teacher, str) and is_url(teacher):
            _check_url(teacher)
        if teacher not in teachers:
            teachers.append(teacher)
    return teachers


def teacher_name(teacher: NamedTeacher) -> str:
    """What is stored of a teacher. Of a function, that is only its name."""
    if isinstance(teacher, str):
        return teacher
    if isinstance(teacher, Remembered):
        return teacher.name
    return _FUNCTION + getattr(teacher, "__name__", type(teacher).__name__)


def stored_teachers(names: list[str] | None) -> list[NamedTeacher]:
    """The teachers whose names were read from a file."""
    return [Remembered(name) if is_url(name) or is_function(name) else name for name in names or ()]


def is_url(name: str) -> bool:
    """Whether a teacher's name is meant as a URL, even a faulty one."""
    return "://" in name or bool(re.match(r"(localhost|[\d.]+):\d|[^/]*:[^/]*@", name))


def is_function(name: str) -> bool:
    """Whether a stored name stands for a Python function."""
    return name.startswith(_FUNCTION)


def is_model(name: str) -> bool:
    """Whether a teacher's name is that of a pretrained model or its folder."""
    return not (is_url(name) or is_function(name))


def _check_url(url: str) -> None:
    """The errors do not quote the URL, which may hold a secret."""
    address = url.partition("#")[0]
    try:
        parts = urlsplit(address)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if "@" in address or "?" in address:
        raise FewLabelError(
            "A teacher's URL is stored with the run, so it cannot hold a password or a query. "
            "Put the key in the environment variable OPENAI_API_KEY."
        )
    if not is_valid or re.search(r"\s", address):
        raise FewLabelError(
            "A teacher's URL must look like http://localhost:8000/v1, or with a model's name "
            "like https://example.com/v1#MODEL."
        )
