"""A chat model behind an OpenAI-compatible API."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

import openai

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import listed, shortened

KEY_VARIABLE = "OPENAI_API_KEY"
ANY_MODEL = "default"  # for a server that lists none, which takes any name
RETRIES, TIMEOUT_SECONDS = 5, 120
_BRIEF = {"temperature": 0, "max_tokens": 64}
_ABOUT_THE_REQUEST = (400, 413, 422)
_THOUGHTS = re.compile(r"<think>.*?(</think>|\Z)|\A.*?</think>", re.DOTALL)


class RefusedError(FewLabelError):
    """The server refused one request, and may accept another."""


class UnreachableError(FewLabelError):
    """No connection to the server could be made."""


class ChatClient:
    """Sends requests to one URL, and turns each failure into a message that lacks the key.

    The `openai` client waits out rate limits, and retries after time-outs and server errors.
    """

    def __init__(self, url: str) -> None:
        self.url, self._key = url, os.environ.get(KEY_VARIABLE, "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise FewLabelError(f"{KEY_VARIABLE} holds characters that no key has. Set it again.")
        self._settings: dict[str, Any] = _BRIEF
        # A redirect, or a proxy for a local server, would take the rows where nobody named.
        is_local = re.fullmatch(r"localhost|127[\d.]+|::1", urlsplit(url).hostname or "")
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_local)
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",
            max_retries=RETRIES,
            timeout=openai.Timeout(TIMEOUT_SECONDS, connect=10),
            http_client=http,
        )

    @property
    def has_key(self) -> bool:
        return bool(self._key)

    def only_model(self) -> str:
        """The name of the server's one model."""
        try:
            names = [model.id for model in self._client.with_options(max_retries=1).models.list()]
        except openai.NotFoundError:
            names = []
        except openai.APIError as error:
            raise self._explained(error) from None
        except (AttributeError, TypeError, ValueError):
            raise self._not_an_api() from None
        if len(names) > 1:
            raise FewLabelError(
                f"{self.url} has several models: {listed(names)}. Name one after the URL, as in "
                f"{self.url}#{names[0]}"
            )
        return names[0] if names else ANY_MODEL

    def reply(self, model: str, messages: list[Any]) -> str:
        """The model's reply, without any thoughts.

        Models that reason refuse a temperature or a short reply, or spend it all on thoughts.
        From the first sign of that, the server's own settings are used.
        """
        settings = self._settings
        try:
            completion = self._client.chat.completions.create(
                model=model, messages=messages, **settings
            )
            choice = completion.choices[0]
            text = _THOUGHTS.sub("", choice.message.content or "").strip()
            needs_own_settings = not text and choice.finish_reason == "length"
        except openai.APIError as error:
            is_refusal = getattr(error, "status_code", None) in _ABOUT_THE_REQUEST
            if not (needs_own_settings := is_refusal and any(s in str(error) for s in settings)):
                raise self._explained(error) from None
        except (AttributeError, LookupError, TypeError, ValueError):
            raise self._not_an_api() from None
        if settings and needs_own_settings:
            self._settings = {}
            return self.reply(model, messages)
        return text

    def _not_an_api(self) -> FewLabelError:
        return FewLabelError(
            f"{self.url} did not reply like an OpenAI-compatible API. Check the URL, which "
            "usually ends in /v1."
        )

    def _explained(self, error: openai.APIError) -> FewLabelError:
        if isinstance(error, openai.APITimeoutError):
            return FewLabelError(f"{self.url} did not answer in time. Try again later.")
        if not isinstance(error, openai.APIStatusError):
            return UnreachableError(f"Cannot reach {self.url}. Check the URL and the server.")
        status = error.status_code
        failure = f"{self.url} answered with HTTP {status}"
        if status in (401, 403):  # These replies tend to quote a part of the key.
            return FewLabelError(f"{failure}. Put a key that it accepts in {KEY_VARIABLE}.")
        if status < 400:
            return FewLabelError(f"{failure}, a redirect, which is not followed. Name the new URL.")
        if isinstance(body := error.body, dict):
            body = body.get("message") or body.get("detail") or body
        said = str(body or "").replace(self._key or "\0", "[key]")
        if said := shortened(" ".join(said.split()), 200).rstrip("."):
            failure += f": {said!r}"
        if status in _ABOUT_THE_REQUEST:
            return RefusedError(f"{failure}.")
        if status == 429 or status >= 500:
            return FewLabelError(f"{failure}. Try again later.")
        return FewLabelError(
            f"{failure}. Check the URL, which usually ends in /v1, and the model's name after a #."
        )
