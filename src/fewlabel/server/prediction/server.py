"""The application behind `fewlabel serve`, and the command's loop."""

import asyncio
import json
import logging
import os
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from pydantic_core import to_json
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from fewlabel.core.errors import FewLabelError
from fewlabel.core.version import __version__
from fewlabel.server import access
from fewlabel.server.prediction import openapi
from fewlabel.server.prediction.batching import Batcher
from fewlabel.server.prediction.labeler import Labeler
from fewlabel.server.prediction.rows import (
    MAX_BYTES,
    MalformedError,
    RowReader,
    TooLargeError,
    unreadable_picture,
)
from fewlabel.workflow.predict import model_in

TOKEN_VARIABLE = "FEWLABEL_TOKEN"
_SHORTEST_TOKEN = 16
_JSON = "application/json"
_MOST_BYTES_IN_PROGRESS = 16 * MAX_BYTES
_SECONDS_TO_SEND = 60
_SMALL_BODY = 20_000  # bytes, which are read in less time than it pays to hand them to a thread
_STATUS = {MalformedError: 400, TooLargeError: 413}
# FastAPI would otherwise pass requests and errors to any OpenTelemetry exporter that is set up.
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


def serve(run: Path, host: str, port: int, say: Callable[[str], None]) -> None:
    """Answer requests until SIGINT or SIGTERM, and then finish those that have begun.

    Parameters
    ----------
    run : Path
        A run or a saved model. It is read once.
    host, port
        Where to listen. Port 0 picks a free one.
    say : callable
        Shows the address to the user, and the token if it was made here.
    """
    given = _given_token()
    with access.listen(host, port) as listener:
        is_private = access.is_loopback(listener.getsockname()[0])
        token = given or (None if is_private else access.new_token())
        app = application(model_in(run), token)
        url = access.url_of(listener)
        say(f"Serving at {url} until Ctrl-C. POST rows to /predict, as /openapi.json describes.")
        if token:
            shown = f"${TOKEN_VARIABLE}" if given else token
            say(f"Each request needs the header: Authorization: Bearer {shown}")
        # h11 limits the size of headers. No access log, since an address can hold a user's text.
        config = uvicorn.Config(app, http="h11", ws="none", log_level="warning", access_log=False)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def application(model: Any, token: str | None = None) -> FastAPI:
    """Load a model's encoders, and return its API. Without a `token`, it is only for loopback."""
    reader, labeler = RowReader(model.schema), Labeler(model)
    labeler(reader.read(json.dumps({"rows": [reader.example()]}).encode()))
    predictor = _Predictor(reader, Batcher(labeler))
    # The documentation pages would load their scripts from other sites.
    app = FastAPI(
        title="fewlabel",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        telemetry=_NO_TELEMETRY,
    )

    @app.post("/predict", operation_id="predict", openapi_extra=openapi.operation(model, reader))
    async def predict(request: Request) -> Response:
        """Label rows."""
        return await predictor.respond(request)

    @app.get("/health", operation_id="health")
    async def health() -> dict[str, str]:
        """Answer once the model is loaded. It needs no token."""
        return {"status": "ok"}

    if token:
        description = app.openapi()  # FastAPI keeps it.
        schemes = {"token": {"type": "http", "scheme": "bearer"}}
        description.setdefault("components", {})["securitySchemes"] = schemes
        description["paths"]["/predict"]["post"]["security"] = [{"token": []}]
    app.add_middleware(_Guard, token=token)
    return app


class _Guard:
    """Refuses a request that lacks the token or, where there is none, that a web site made."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if self._token is None:
            if access.is_local_request(headers):
                return None
            return _error(
                403,
                "Without a token, this server answers only programs that call it as localhost or "
                f"127.0.0.1, and no web pages. Set {TOKEN_VARIABLE} to serve others.",
            )
        scheme, _, given = headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and access.is_token(given.strip(), self._token)
        if has_token or scope["path"] == "/health":
            return None
        message = "Send the server's token in the header Authorization: Bearer TOKEN."
        return _error(401, message, {"WWW-Authenticate": "Bearer"})


class _Predictor:
    """Takes a request from its bytes to its answer, within a bound on the memory of all."""

    def __init__(self, reader: RowReader, batcher: Batcher) -> None:
        self._reader, self._batcher = reader, batcher
        self._bytes_in_progress = 0

    async def respond(self, request: Request) -> Response:
        chunks: list[bytes] = []
        try:
            await self._receive(request, chunks)
            answers = await self._answers(b"".join(chunks))
            return Response(
                to_json({"predictions": answers}, inf_nan_mode="null"), media_type=_JSON
            )
        except HTTPException:
            raise
        except FewLabelError as error:
            return _error(_STATUS.get(type(error), 422), str(error))
        except Exception as error:  # Its message may quote a row, so only its place is logged.
            place = "".join(traceback.format_tb(error.__traceback__))
            logging.getLogger("fewlabel").error("%s%s", place, type(error).__name__)
            return _error(500, "The request failed. The server's output says where.")
        finally:
            self._bytes_in_progress -= sum(map(len, chunks))

    async def _receive(self, request: Request, chunks: list[bytes]) -> None:
        # No form and no other site's script can send this type without asking first.
        if request.headers.get("content-type", "").split(";")[0].strip().lower() != _JSON:
            raise HTTPException(415, f"Send JSON, with the header Content-Type: {_JSON}.")
        _check_size(int(request.headers.get("content-length", 0)))
        size = 0
        try:
            async with asyncio.timeout(_SECONDS_TO_SEND):
                async for chunk in request.stream():
                    _check_size(size := size + len(chunk))
                    if self._bytes_in_progress + len(chunk) > _MOST_BYTES_IN_PROGRESS:
                        message = "Too many rows are waiting. Try again shortly."
                        raise HTTPException(429, message, {"Retry-After": "1"})
                    self._bytes_in_progress += len(chunk)
                    chunks.append(chunk)
        except (TimeoutError, ClientDisconnect):
            message = f"The body did not arrive within {_SECONDS_TO_SEND} seconds."
            raise HTTPException(408, message) from None

    async def _answers(self, body: bytes) -> list[dict[str, Any]]:
        # Each request is read by itself, since the way that a date or a number is read depends
        # on the rows beside it.
        if len(body) <= _SMALL_BODY:
            inputs = self._reader.read(body)
        else:
            inputs = await asyncio.to_thread(self._reader.read, body)
        answers = await self._batcher.answers(inputs)
        if inputs.images is not None:
            for row, answer in enumerate(answers):
                if answer["prediction"] is None:
                    raise unreadable_picture(row)
        return answers


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"The request has more than {MAX_BYTES:,} bytes. Send fewer rows.")


def _error(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    # In ASCII, since a message may quote half of a surrogate pair.
    return Response(json.dumps({"detail": message}), status, headers, _JSON)


def _given_token() -> str | None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if token and not (len(token) >= _SHORTEST_TOKEN and token.isascii() and token.isprintable()):
        raise FewLabelError(
            f"{TOKEN_VARIABLE} must have at least {_SHORTEST_TOKEN} characters, all of them ASCII. "
            "Make one with: openssl rand -hex 24"
        )
    return token or None
