"""The checked settings of one fit."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.methods import Method, method_named

EFFORTS = ("fast", "full")
_SEEDS = 2**32


@dataclass(frozen=True)
class Settings:
    method: Method
    encoders: list[str]
    effort: str
    time_limit: float | None
    seed: int

    @classmethod
    def checked(
        cls, method: Any, encoder: Any, effort: Any, time_limit: Any, seed: Any
    ) -> "Settings":
        method = method if isinstance(method, Method) else method_named(method)
        method.check()
        names = [encoder] if isinstance(encoder, str | os.PathLike) else encoder or []
        if not isinstance(names, Sequence) or not all(
            isinstance(n, str | os.PathLike) for n in names
        ):
            raise FewLabelError("An encoder must be a name or a folder, or a list of them.")
        if effort not in EFFORTS:
            raise FewLabelError(f"The effort must be fast or full, not {effort!r}.")
        if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) > 0):
            raise FewLabelError(f"The time limit must be seconds above 0, not {time_limit!r}.")
        if seed is None or isinstance(seed, np.random.RandomState):
            from sklearn.utils import check_random_state

            seed = check_random_state(seed).randint(2**31)
        if not (isinstance(seed, Integral) and 0 <= int(seed) < _SEEDS):
            raise FewLabelError(
                f"The seed must be a whole number from 0 to {_SEEDS - 1}, not {seed!r}."
            )
        limit = None if time_limit in (None, np.inf) else float(time_limit)
        return cls(method, [os.fspath(name) for name in names], effort, limit, int(seed))

    def plain(self) -> dict[str, Any]:
        """As JSON can hold them, without the path of an encoder's folder."""
        return {
            "method": self.method.name,
            "method_settings": {
                k: np.asarray(v).item() for k, v in self.method.get_params().items()
            },
            "encoders": [
                Path(name).name if Path(name).is_dir() else name for name in self.encoders
            ],
            "effort": self.effort,
            "time_limit": self.time_limit,
            "seed": self.seed,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Settings":
        method = method_named(plain["method"]).set_params(**plain["method_settings"])
        return cls(method, plain["encoders"], plain["effort"], plain["time_limit"], plain["seed"])
