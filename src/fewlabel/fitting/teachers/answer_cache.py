"""The disk cache of costly teachers' answers."""

import hashlib
import json
import os
from contextlib import suppress
from typing import Any

from fewlabel.core.scratch import cache_root, writing_to_cache


class AnswerCache:
    """The answers to one question, by a hash of each row. It holds no row's content.

    Answers may have been paid for, so unlike vectors they are only ever appended, one line each.
    A kill or a damaged line loses no other.

    Parameters
    ----------
    question : tuple
        All that decides the answers, besides the row. Its hash names the file.
    """

    def __init__(self, question: tuple) -> None:
        name = hashlib.sha256(json.dumps(question).encode()).hexdigest()[:32]
        self.path = cache_root() / "answers" / f"{name}.jsonl"

    def read(self) -> dict[Any, Any]:
        """The latest answer for each key."""
        answers = {}
        with suppress(OSError):
            for line in self.path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):
                    key, answer = json.loads(line)
                    answers[key] = answer
        return answers

    def create(self) -> None:
        """Make sure that answers can be kept, before any is paid for."""
        with writing_to_cache():
            cache_root().mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
            self.path.open("ab").close()

    def append(self, key: int | str, answer: Any) -> None:
        """Keep an answer. Several threads and processes may do so at once."""
        self.create()
        with writing_to_cache(), self.path.open("ab", buffering=0) as file:
            file.write(b"\n" + json.dumps([key, answer]).encode())  # The last line may be torn.
            os.fsync(file.fileno())
