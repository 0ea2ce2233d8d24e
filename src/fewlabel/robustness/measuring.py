"""The robustness facts of a model and its baseline."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fewlabel.core import progress
from fewlabel.data import Inputs, inputs_from_source, labels_from_source
from fewlabel.data.io.images import open_image
from fewlabel.encoders.image import ImageEncoder, Pixels
from fewlabel.model.model import Model
from fewlabel.nn.networks.spec import PRETRAINED
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.networks.transforms import ImageTransform, VectorTransform
from fewlabel.report.facts import Facts
from fewlabel.robustness import corruptions, published, typos
from fewlabel.robustness.attacks import attack_facts

_USUAL_ROWS, _ROWS_IF_SLOW = 500, 40
_IMAGENET_CLASSES = 1000


@dataclass(frozen=True)
class RobustnessTest:
    """Measures models under attacks, corruptions and typos, as facts for the report.

    Attributes
    ----------
    models, names : the method's own model, then any baseline.
    most_rows : how many test rows to take. None chooses by how slow the model is.
    """

    models: Sequence[Model]
    names: list[str]
    most_rows: int | None

    def on_test(self, inputs: Inputs, truth: np.ndarray) -> Facts:
        """Attack and corrupt a sample of the test rows. `truth` holds their class indices."""
        is_slow = any(map(_is_slow, self.models[0].encoders))
        rows = _sample(len(truth), self.most_rows or (_ROWS_IF_SLOW if is_slow else _USUAL_ROWS))
        rows = rows[self.models[0].predict(inputs.take(rows)).readable]
        inputs, truth = inputs.take(rows), truth[rows]
        facts = {"attacks": attack_facts(self.models, inputs, truth, 8 if is_slow else 100)}
        if inputs.images is not None:
            facts |= self._of_pictures(inputs, truth)
        if inputs.texts:
            facts["text"] = self._of_texts(inputs, truth)
        return facts

    def on_published(self, folder: Path) -> Facts:
        """Score a folder like ImageNet-C or -P. For any other folder, the result is empty."""
        schema, classes = self.models[0].schema, self.models[0].classes
        if not (folder.is_dir() and schema.kind == "image"):
            return {}
        errors, flips, rows, source = {}, {}, 0, f"in {folder.resolve().name}"
        for name, path in _standard(published.corruptions_in(folder), corruptions.SEVERITIES):
            progress.notice(f"Scoring {name}")
            by_severity = []
            for files in published.severities(path, classes):
                truth = labels_from_source(files, replace(schema, label="label"), classes)
                published.check_classes(truth, path)
                rows = len(some := _sample(len(truth), self.most_rows))
                wrong = self._classes(inputs_from_source(files, schema).take(some)) != truth[some]
                by_severity.append(wrong.mean(axis=1))
            errors[name] = np.mean(by_severity, axis=0).tolist()
        for name, path in _standard(published.perturbations_in(folder), corruptions.PERTURBATIONS):
            progress.notice(f"Scoring {name}")
            found = [
                self._flips(self._classes(Inputs(schema, len(each), images=list(each))), name)
                for each in published.sequences(path, self.most_rows)
            ]
            flips[name], rows = np.mean(found, axis=0).tolist(), len(found)
        facts = {"corruptions": errors, "flips": flips}
        facts = {
            key: self._summary(rates, rows, source) | {"is_published": True}
            for key, rates in facts.items()
            if rates
        }
        if len(classes) == _IMAGENET_CLASSES and set(errors) >= set(corruptions.ALEXNET_ERRORS):
            relative = corruptions.relative_index(errors, corruptions.ALEXNET_ERRORS)
            facts["corruptions"] |= {"reference": "AlexNet", "relative": relative}
        return facts

    def _classes(self, inputs: Inputs) -> np.ndarray:
        """The predicted class indices, of shape (models, rows)."""
        with progress.hidden():
            return np.array([model.predict(inputs).indices for model in self.models])

    def _flips(self, classes: Iterable[np.ndarray], name: str) -> list[float]:
        return [corruptions.flip_rate(of_model, name) for of_model in classes]

    def _of_pictures(self, inputs: Inputs, truth: np.ndarray) -> Facts:
        pictures = list(filter(None, map(open_image, inputs.images or [])))
        width, height = np.median([picture.size for picture in pictures], axis=0).astype(int)
        if max(width, height) > corruptions.LARGEST_SMALL:
            width = height = corruptions.LARGE_SIDE
        x = torch.from_numpy(ImageTransform(3, height, width).read(inputs).rows) / 255
        x = x[:, :1] if (x == x[:, :1]).all() else x

        def classes(versions: Iterable[list[Any]]) -> np.ndarray:
            """By model, version and row."""
            found = np.stack([self._classes(replace(inputs, images=v)) for v in versions], axis=1)
            advance(1)
            return found

        kinds = corruptions.SEVERITIES, corruptions.PERTURBATIONS
        with progress.bar("Corrupting", len(kinds[0]) + len(kinds[1])) as advance:
            errors = {
                name: (classes(corruptions.corrupted(x, name)) != truth).mean(axis=(1, 2)).tolist()
                for name in kinds[0]
            }
            flips = {n: self._flips(classes(corruptions.frames(x, n)), n) for n in kinds[1]}
        found = {"corruptions": errors, "flips": flips}
        return {key: self._summary(rates, len(x), "from the test") for key, rates in found.items()}

    def _summary(self, rates: dict[str, list[float]], rows: int, source: str) -> Facts:
        last = {name: each[-1] for name, each in rates.items()}
        relative = corruptions.relative_index(rates, last) if len(self.models) > 1 else []
        return {
            "rows": rows,
            "source": source,
            "rates": rates,
            "mean": np.mean(list(rates.values()), axis=0).tolist(),
            "relative": relative,
            "reference": self.names[-1] if relative else None,
        }

    def _of_texts(self, inputs: Inputs, truth: np.ndarray) -> Facts:
        facts: Facts = {"rows": len(truth), "shares": list(typos.SHARES)}
        with progress.bar("Mistyping", 2 * len(typos.SHARES)) as advance:
            for key, change in (("typos", typos.with_typos), ("dropped", typos.with_words_dropped)):
                by_share = []
                for share in typos.SHARES:
                    random, columns = np.random.default_rng(0), inputs.texts.items()
                    texts = {n: [change(t, share, random) for t in cells] for n, cells in columns}
                    by_share.append((self._classes(replace(inputs, texts=texts)) == truth).mean(1))
                    advance(1)
                facts[key] = np.transpose(by_share).tolist()
        return facts


def _standard(found: dict[str, Path], names: Collection[str]) -> Iterable[tuple[str, Path]]:
    """Leave out the extra kinds that the published sets hold for validation.

    A folder that lacks a standard kind gives no published figure anyway, so it is scored whole.
    """
    if not found.keys() > set(names):
        return found.items()
    extra = ", ".join(name for name in found if name not in names)
    progress.notice(
        f"As in published figures, only the {len(names)} standard kinds count, not {extra}."
    )
    return [(name, found[name]) for name in names]


def _sample(rows: int, most: int | None) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows)[:most]


def _is_slow(encoder: object) -> bool:
    """Whether rows go through a large network many times."""
    if isinstance(encoder, TrainedNetwork):
        feed = encoder.blueprint.feed
        if isinstance(feed, VectorTransform):
            return any(map(_is_slow, feed.encoders))
        return encoder.blueprint.name == PRETRAINED or getattr(feed, "height", 0) > 64
    return isinstance(encoder, ImageEncoder) and not isinstance(encoder.model, Pixels)
