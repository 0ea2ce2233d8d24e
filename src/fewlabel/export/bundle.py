"""Packs fewlabel's file readers into a zip archive that an export's script imports.

A second reader, written for the script, would sooner or later read some file differently.
"""

import ast
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

PACKAGE = "fewlabel_reader"  # so that it never hides an installed fewlabel
LIBRARIES = (
    "openpyxl>=3.1.3",
    "pandas>=2.2.2",
    "pillow",
    "platformdirs",
    "pyarrow>=16",
    "scipy",
    "threadpoolctl",
)

_ROOT = Path(__file__).parents[1]
_ENTRY = "export/reading.py"


def write_reader(path: Path) -> None:
    """Write `reading.py` and the modules that it imports, under the name `PACKAGE`."""
    sources, pending = {}, [_ENTRY]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name] = (_ROOT / name).read_text("utf-8")
            pending += _imported_files(sources[name])
    # A package that is only passed through stays empty, and so imports nothing more.
    empty = {(up / "__init__.py").as_posix(): "" for n in sources for up in Path(n).parents}
    with zipfile.ZipFile(path, "w") as archive:
        for name, source in sorted((empty | sources).items()):
            renamed = re.sub(r"(?m)^(\s*from )fewlabel\.", rf"\1{PACKAGE}.", source)
            entry = zipfile.ZipInfo(f"{PACKAGE}/{name}")  # with no date, for the same bytes always
            archive.writestr(entry, renamed, zipfile.ZIP_DEFLATED)


def _imported_files(source: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("fewlabel."):
            module = "/".join((node.module or "").split(".")[1:])
            for alias in node.names:
                files = (f"{module}/{alias.name}.py", f"{module}.py", f"{module}/__init__.py")
                yield next(file for file in files if (_ROOT / file).is_file())
