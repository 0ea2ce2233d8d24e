"""Keeps the layout of the user's disk out of a page that is meant to be forwarded."""

import os
import re
from pathlib import PurePath

_PATH = re.compile(
    r"""(?<![\w/\\.~])
    (?P<root>/[\w.-]+/|\b[A-Za-z]:[\\/])
    (?:[^/\\\s'"]+(?:\ [^/\\\s'"]+){0,2}[\\/](?=[^\s'"]))*  # folders, of up to three words
    """,
    re.VERBOSE,
)


def short_name(name: str) -> str:
    """The last part of an absolute path. Any other name, such as a hub model's, stays."""
    return PurePath(name).name if PurePath(name).is_absolute() else without_paths(name)


def without_paths(text: str) -> str:
    """Cut each absolute path in a sentence down to its last part."""
    # A class such as /Arts/Music looks like a path, but its root is no folder. os.path, unlike
    # Path, never raises on an odd name.
    return _PATH.sub(lambda path: "" if os.path.isdir(path["root"]) else path[0], text)  # noqa: PTH112
