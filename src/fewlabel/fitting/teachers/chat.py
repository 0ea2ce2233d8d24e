"""An LLM behind an OpenAI-compatible API as a teacher."""

from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted
from fewlabel.data import Dataset, content_fingerprints
from fewlabel.data.labels.classes import descriptions_of
from fewlabel.data.labels.multilabel.forms import set_codes
from fewlabel.data.values.cells import cell_text
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.teachers.answer_cache import AnswerCache
from fewlabel.fitting.teachers.chat_client import (
    ANY_MODEL,
    KEY_VARIABLE,
    ChatClient,
    RefusedError,
    UnreachableError,
)
from fewlabel.fitting.teachers.chat_prompt import (
    EXAMPLE_CHARACTERS,
    ROW_CHARACTERS,
    class_in_reply,
    instructions,
    labels_in_reply,
    multilabel_instructions,
    row_content,
)
from fewlabel.fitting.teachers.costly import Answer, CostlyTeacher

_MOST_EXAMPLES, _MOST_PICTURE_EXAMPLES = 8, 4
_LABELS_PER_EXAMPLE = 4  # in its class, so that three are left to check the answers on
_ROWS_PER_EXAMPLE = 10
_MOST_REFUSALS = 10  # in a row, after which the fault is not taken to lie in the rows

Examples = list[list[int]]  # the fingerprint of each, and its classes as one of `set_codes`


class Chat(CostlyTeacher):
    """Asks a chat model for each row's class, with the classes and a few labeled examples.

    Parameters
    ----------
    url : str
        The API's base URL, and after a # the model's name if the server has several.
    may_send : bool
        If not, nothing at all is sent, and only the cache answers.
    """

    workers = 4

    def __init__(self, url: str, dataset: Dataset, context: FitContext, may_send: bool) -> None:
        self.url, _, model = url.partition("#")
        self.url = self.url.rstrip("/").removesuffix("/chat/completions")
        self.model = model or self._served_model(may_send)
        super().__init__(self.url if self.model == ANY_MODEL else self.model, dataset, context)
        self._names = [cell_text(name) for name in dataset.classes]
        descriptions = descriptions_of(dataset.classes, context.config.classes or {})
        self._instructions = instructions(self._names, descriptions, dataset.schema.label)
        if dataset.is_multilabel:
            self._instructions = multilabel_instructions(self._names, descriptions)
        columns = [column.name for column in dataset.schema.columns]
        self._question = ("chat", self.url, self.model, self._instructions, columns)

        earlier = self._earlier_examples()
        self._shown = self._new_examples() if earlier is None else earlier
        self.cache = self._cache_for(self._shown)
        self.most_rows -= len(self._shown)  # The cap counts every row that is sent.
        contents, labeled = content_fingerprints(dataset.inputs), dataset.labeled
        self.examples = labeled[np.isin(contents[labeled], contents[self._shown])]

    @cached_property
    def _client(self) -> ChatClient:
        return ChatClient(self.url)

    def prepare(self, rows: list[int]) -> None:
        inputs, targets = self.dataset.inputs, self.dataset.targets(np.array(self._shown, int))
        self._start: list[dict[str, Any]] = [{"role": "system", "content": self._instructions}]
        for row, marks in zip(self._shown, targets, strict=True):
            self._start += [
                {"role": "user", "content": row_content(inputs, row, EXAMPLE_CHARACTERS)},
                {"role": "assistant", "content": "\n".join(compress(self._names, marks)) or "none"},
            ]
        history, described = AnswerCache(self._question), self._described(self._shown)
        if described not in history.read().values():
            history.append(str(described), described)
        key = f", with the key in {KEY_VARIABLE}" if self._client.has_key else ""
        examples = f" and {counted(len(self._shown), 'labeled example')}" if self._shown else ""
        where = self.url if self.model == ANY_MODEL else f"{self.model} at {self.url}"
        progress.warn(
            f"Sending {counted(len(rows), 'row')}{examples} to {where}{key}. "
            "--teacher-rows sets how many."
        )

    def answer(self, row: int) -> Answer | None:
        if (content := row_content(self.dataset.inputs, row, ROW_CHARACTERS)) is None:
            return None
        messages = [*self._start, {"role": "user", "content": content}]
        try:
            reply = self._client.reply(self.model, messages)
        except RefusedError as error:  # A filter may object to this one row.
            self._outcomes.append(error)
            if sum(map(bool, self._outcomes[-_MOST_REFUSALS:])) == _MOST_REFUSALS:
                raise
            return None
        self._outcomes.append(None)
        if self.dataset.is_multilabel:
            named = labels_in_reply(reply, self.dataset.classes)
            return [] if named is None else [(index, 1) for index in named] or [(0, 0)]
        index = class_in_reply(reply, self.dataset.classes)
        return [(index, 1)] if index >= 0 else []

    def scores(self, rows: np.ndarray) -> np.ndarray:
        self._outcomes: list[RefusedError | None] = []  # of the requests, in order
        try:
            scores = super().scores(rows)
        except FewLabelError as error:
            if kept := len(self.answered(self.cache)):
                raise FewLabelError(
                    f"{error} The answers about {counted(kept, 'row')} are kept, so the same "
                    "command goes on from there."
                ) from None
            raise
        known = self.cache.read()
        if refused := [error for error in self._outcomes if error]:
            if not known:
                raise refused[0]
            self.context.notes.append(f"{self.name} refused {counted(len(refused), 'row')}.")
        if unnamed := sum(known.get(self.keys[row]) == [] for row in rows):
            self.context.notes.append(
                f"{self.name} named no class for {unnamed:,} of {counted(len(rows), 'row')}."
            )
        return scores

    def _served_model(self, may_send: bool) -> str:
        """The server's one model. If it is down or may not be asked, the one that it had last."""
        served = AnswerCache(("model at", self.url))
        model = served.read().get("model")
        try:
            if may_send and model != (now := self._client.only_model()):
                served.append("model", model := now)
        except UnreachableError:  # The cache may hold every answer that is needed.
            if model is None:
                raise
        return model or ANY_MODEL

    def _described(self, rows: list[int]) -> Examples:
        codes = set_codes(self.dataset.targets(np.array(rows, int)) != 0)
        return [[self.keys[row], code] for row, code in zip(rows, codes, strict=True)]

    def _cache_for(self, shown: list[int]) -> AnswerCache:
        return AnswerCache((*self._question, self._described(shown)))

    def _earlier_examples(self) -> list[int] | None:
        """The examples with which most of these rows were answered, if they keep their labels.

        So added labels change no prompt, and no cached answer stems from a label that this fit
        lacks or holds out.
        """
        labeled = self.dataset.labeled.tolist()
        row_of = dict(zip(map(tuple, self._described(labeled)), labeled, strict=True))
        best, most_answered = None, 0
        for described in AnswerCache(self._question).read().values():
            shown = [row_of[pair] for pair in map(tuple, described) if pair in row_of]
            if len(shown) < len(described) or len(shown) >= self.most_rows:
                continue
            if (answered := len(self.answered(self._cache_for(shown)))) > most_answered:
                best, most_answered = shown, answered
        return best

    def _new_examples(self) -> list[int]:
        """A few labeled rows, from each class in turn."""
        dataset, inputs = self.dataset, self.dataset.inputs
        most = _MOST_EXAMPLES if inputs.images is None else _MOST_PICTURE_EXAMPLES
        whole = dataset.labeled[~np.isnan(dataset.targets(dataset.labeled)).any(axis=1)]
        distinct = {self.keys[row]: row for row in whole.tolist()}
        classes = dataset.strata
        by_class: dict[int, list[int]] = {}
        for key in sorted(distinct):
            by_class.setdefault(classes[distinct[key]], []).append(distinct[key])
        turns = sorted(
            (turn, self.keys[row], row)
            for rows in by_class.values()
            for turn, row in enumerate(rows[: min(most, len(rows) // _LABELS_PER_EXAMPLE)])
        )
        chosen = [row for *_, row in turns[: min(most, self.most_rows // _ROWS_PER_EXAMPLE)]]
        return [row for row in chosen if row_content(inputs, row, EXAMPLE_CHARACTERS)]
