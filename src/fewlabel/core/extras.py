"""Libraries that only some commands need."""

from importlib.util import find_spec

from fewlabel.core.errors import FewLabelError


def require(extra: str, purpose: str, *modules: str) -> None:
    """Raise an error that names the `extra` to install, unless all `modules` are installed."""
    if not all(map(find_spec, modules)):
        raise FewLabelError(
            f"{purpose} needs more libraries. In fewlabel's folder, run: pip install '.[{extra}]'"
        )
