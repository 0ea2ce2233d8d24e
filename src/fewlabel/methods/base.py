"""What every method is: named settings, and a way to fit."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.matrices import one_hot
from fewlabel.core.settings import DocumentedSettings, rule_of, setting
from fewlabel.methods.geometry.flows import known_class_weights
from fewlabel.methods.geometry.space import Space
from fewlabel.methods.recipes import recipe_settings
from fewlabel.model.scorers.base import Scorer


@dataclass
class Method(DocumentedSettings):
    """The constructor only stores settings, so that scikit-learn can clone and tune a method."""

    name: ClassVar[str]
    suits: ClassVar[str]
    uses_pool: ClassVar[bool]
    task: ClassVar[str] = "classify"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {spec.name: getattr(self, spec.name) for spec in dataclasses.fields(self)}

    def set_params(self, **settings: Any) -> Self:
        for key, value in settings.items():
            self._spec(key)
            setattr(self, key, value)
        return self

    def set_from_text(self, key: str, text: str) -> None:
        spec = self._spec(key.replace("-", "_"))
        setattr(self, spec.name, rule_of(spec).parsed(text))

    @classmethod
    def from_recipe(cls, recipe: str, **settings: Any) -> Self:
        """With the settings of a recipe, and then those given."""
        return cls().set_params(**recipe_settings(cls.name, recipe) | settings)

    def check(self) -> None:
        """Refuse settings of the wrong type or out of bounds."""
        for spec in dataclasses.fields(self):
            if not rule_of(spec).allows(value := getattr(self, spec.name)):
                raise FewLabelError(
                    f"The setting {spec.name} of {self.name} must be {rule_of(spec).expected}, "
                    f"not {value!r}."
                )

    def __sklearn_clone__(self) -> Self:
        # scikit-learn's own would turn a fitted teacher into an unfitted one.
        return dataclasses.replace(self)

    def _spec(self, key: str) -> dataclasses.Field:
        specs = {spec.name: spec for spec in dataclasses.fields(self)}
        if key not in specs:
            known = f"Its settings are {', '.join(sorted(specs))}." if specs else "It has none."
            raise FewLabelError(f"The method {self.name} has no setting {key!r}. {known}")
        return specs[key]


@dataclass(kw_only=True)
class SampledPool:
    """A method on features learns from a sample of a large pool, since more rows add little."""

    pool_rows: Any = setting(None, "most unlabeled rows to learn from; 20,000 or so", 1, kind=int)


@dataclass
class FeatureMethod(Method, ABC):
    """A method on frozen features. It treats classes as equally likely; priors come later."""

    trust: ClassVar[float] = 1.0  # its weight in a blend before any held-out label is seen
    natural_slope: ClassVar[float | None] = None  # if this makes its scores log probabilities
    is_built_on: ClassVar[bool] = True  # If not, no memory is spent on keeping each split's fit.

    @abstractmethod
    def fit(self, problem: "Problem") -> Scorer: ...


class Problem:
    """A space in which some rows have labels. Every class from 0 to the highest has one.

    In an `open_set` problem, the unlabeled rows may belong to other classes.
    """

    def __init__(
        self, space: Space, labeled: np.ndarray, labels: np.ndarray, open_set: bool = False
    ) -> None:
        self.space, self.labeled, self.labels, self.open_set = space, labeled, labels, open_set
        self.counts = np.bincount(labels)
        self.rows = space.rows.take(labeled)
        self._fitted: dict[str, Scorer] = {}
        self._row_weights: np.ndarray | None = None

    @property
    def targets(self) -> np.ndarray:
        """The labels one-hot, shape (labels, classes). Not kept, since each split has its own."""
        return one_hot(self.labels, len(self.counts))

    @cached_property
    def balance(self) -> np.ndarray:
        """A weight for each label that makes all classes weigh the same. Their mean is 1."""
        return (self.counts.mean() / self.counts)[self.labels]

    @property
    def row_weights(self) -> np.ndarray:
        """How much each row of the space may shape a class, shape (rows, 1)."""
        if self._row_weights is None:  # cached_property would lock the folds out of each other
            weights = np.ones(len(self.space), np.float32)
            if self.open_set:
                weights = known_class_weights(self.space, self.labeled, self.targets)
            self._row_weights = weights[:, None]
        return self._row_weights

    def fitted(self, method: FeatureMethod) -> Scorer:
        """Fit a method once, however many others build on it."""
        if not method.is_built_on:
            return method.fit(self)
        if (key := repr(method)) not in self._fitted:
            self._fitted[key] = method.fit(self)
        return self._fitted[key]
