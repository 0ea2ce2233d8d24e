"""An entailment (NLI) model as a zero-shot teacher of texts."""

from pathlib import Path

import numpy as np
from scipy.special import softmax

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import listed
from fewlabel.data import Dataset
from fewlabel.data.labels.classes import wordings_of
from fewlabel.encoders import FeatureStore, choose_encoders, fit_preprocessors
from fewlabel.encoders.pretrained import TextModel
from fewlabel.encoders.pretrained.device import has_bfloat16, has_gpu, loading
from fewlabel.encoders.pretrained.files import OFFLINE_ENCODER, read_settings
from fewlabel.encoders.text import TextEncoder
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.teachers.answer_cache import AnswerCache
from fewlabel.fitting.teachers.class_names import ClassNames
from fewlabel.fitting.teachers.costly import Answer, CostlyTeacher

HYPOTHESIS = "This text is about {}."
MOST_CLASSES = 6  # that a row is tried with, since each costs a pass through the model
_MOST_TOKENS = 256  # of a text and a hypothesis together
_MOST_CHARACTERS = 20 * _MOST_TOKENS
_SCALING_ROWS = 1000


class Entailment(CostlyTeacher):
    """Scores a class by how strongly a text entails a sentence about it (Yin et al., 2019).

    Of many classes, a row is tried only with its likeliest few by the class names.
    """

    def __init__(self, given: str, dataset: Dataset, context: FitContext) -> None:
        self.wordings = wordings_of(dataset.classes, context.config.classes or {})
        self.rest = context.config.objective(dataset).rest
        self.worded = [index for index in range(len(self.wordings)) if index != self.rest]
        if lacking := [dataset.classes[i] for i in self.worded if not self.wordings[i]]:
            raise FewLabelError(
                f"The teacher {given} needs each class in words, but {listed(lacking)} says "
                "nothing. Describe the classes with --classes."
            )
        try:
            self.reference = TextModel.named(given)
        except FewLabelError as error:  # Its advice is for an encoder.
            raise FewLabelError(str(error).replace(OFFLINE_ENCODER["text"], "no teacher")) from None
        self.folder = self.reference.checked_folder()
        self.entailed = _entailment_output(self.folder, given)
        super().__init__(self.reference.name.rpartition("/")[2], dataset, context)
        self.tokens = min(self.reference.size, _MOST_TOKENS)
        self.hypotheses = [HYPOTHESIS.format(words.rstrip(".")) for words in self.wordings]
        shortlisted = context.config.encoders if len(self.worded) > MOST_CLASSES else []
        model = (self.reference.revision, self.tokens)
        self.cache = AnswerCache(
            ("entailment", model, self.hypotheses, self.rest, shortlisted, context.config.task)
        )

    def prepare(self, rows: list[int]) -> None:
        import torch
        import transformers

        texts = self.dataset.inputs.take(np.array(rows)).joined_texts()
        self._texts = {r: text[:_MOST_CHARACTERS] for r, text in zip(rows, texts, strict=True)}
        self._tried = dict(zip(rows, self._likeliest_classes(np.array(rows)), strict=True))
        device = torch.device("cuda" if has_gpu() else "cpu")
        # Not int8: it turns the scores of BART, whose activations have outliers, into noise.
        dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        with self.reference.explained(self.name), loading() as safely:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(self.folder, **safely)
            model = transformers.AutoModelForSequenceClassification.from_pretrained(
                self.folder, dtype=dtype, use_safetensors=True, **safely
            )
        self._model = model.to(device).eval()

    def answer(self, row: int) -> Answer | None:
        import torch

        if not self._texts[row]:
            return None
        tried = self._tried[row]
        batch = self._tokenizer(
            [self._texts[row]] * len(tried),
            [self.hypotheses[index] for index in tried],
            padding=True,
            truncation=True,
            max_length=self.tokens,
            split_special_tokens=True,  # A "</s>" in a text is text.
            return_tensors="pt",
        )
        with torch.inference_mode():
            logits = self._model(**batch.to(self._model.device)).logits.float().cpu().numpy()
        if self.dataset.is_multilabel:
            scores = softmax(logits, axis=1)[:, self.entailed]
        elif self.rest is None:
            scores = softmax(logits[:, self.entailed])
        else:
            chance = softmax(logits[0])[self.entailed]
            tried, scores = [*tried, self.rest], np.array([chance, 1 - chance])
        return [(index, round(float(score), 5)) for index, score in zip(tried, scores, strict=True)]

    def scores(self, rows: np.ndarray) -> np.ndarray:
        try:
            return super().scores(rows)
        finally:
            self._model = None  # It takes gigabytes.

    def _likeliest_classes(self, rows: np.ndarray) -> list[list[int]]:
        if len(self.worded) <= MOST_CLASSES:
            return [self.worded] * len(rows)
        inputs, config = self.dataset.inputs, self.context.config
        chosen = choose_encoders(inputs, self.dataset.labeled, config.encoders)
        encoders = [encoder for encoder in chosen if isinstance(encoder, TextEncoder)]
        # Scaled by the same rows in every fit, whichever are asked about.
        sample = FeatureStore.with_rows(encoders, inputs, np.argsort(self.keys)[:_SCALING_ROWS])
        preprocessor = fit_preprocessors(sample.blocks, seed=0)[0]
        names = ClassNames.encoded(self.wordings, encoders)
        if names is None or (scorer := names.scorer(sample, preprocessor)) is None:
            raise FewLabelError("The encoder cannot tell the classes' names apart. Describe them.")
        scores = preprocessor.vectors(sample.take(rows)) @ scorer.weights
        return np.argsort(-scores, axis=1, kind="stable")[:, :MOST_CLASSES].tolist()


def _entailment_output(folder: Path, name: str) -> int:
    labels = read_settings(folder / "config.json").get("id2label", {})
    for index, label in labels.items():
        if label.lower() == "entailment":
            return int(index)
    raise FewLabelError(
        f"{name} cannot teach texts, since it is no entailment model: it has no output named "
        "entailment. Name one such as facebook/bart-large-mnli, or serve an LLM and give its URL."
    )
