"""Serves the labeling page to this machine's browser, and to no other page in it."""

import asyncio
import socket
import webbrowser
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from fewlabel.core.errors import FewLabelError
from fewlabel.server.labeling.session import LabelingSession

_LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
Endpoint = Callable[[Request], Awaitable[Response]]


def serve(run: Path, size: int, port: int, browser: bool, say: Callable[[str], None]) -> None:
    """Serve the labeling page until Ctrl-C.

    Parameters
    ----------
    run : Path
        The run folder.
    size : int
        The number of rows in a batch.
    port : int
        0 picks a free one.
    browser : bool
        Whether to open the page.
    say : callable
        Shows the page's address to the user.
    """
    session = LabelingSession(run, size)
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise FewLabelError(f"Cannot use port {port} ({error}). Name another --port.") from None
    port = listener.getsockname()[1]
    url = f"http://{_LOOPBACK}:{port}/"
    say(f"Labeling at {url} until Ctrl-C. Labels go to {session.folder.labels.path}")
    if browser:
        webbrowser.open(url)
    config = uvicorn.Config(application(session, port), log_level="warning")
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def application(session: LabelingSession, port: int) -> Starlette:
    """Return the page and its API, which answer only requests to this machine's `port`."""
    hosts, turn = {f"{name}:{port}" for name in (_LOOPBACK, "localhost")}, asyncio.Lock()

    async def guard(request: Request, proceed: Endpoint) -> Response:
        """Another host name could be a site's own, which its DNS has pointed at this machine."""
        host = request.headers.get("host")
        is_own = host in hosts and request.headers.get("origin") in (None, f"http://{host}")
        if not is_own:
            return PlainTextResponse("Only the labeling page itself may ask.", 403)
        response = await proceed(request)
        response.headers.update(_HEADERS)
        return response

    def action(act: Callable[[Any], Any]) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            # No form and no other site's script can send this type without asking first.
            if request.headers.get("content-type", "").split(";")[0] != "application/json":
                return JSONResponse({"error": "Send JSON."}, 415)
            try:
                body = await request.json()
                async with turn:
                    result = await run_in_threadpool(act, body)
                    status = await run_in_threadpool(session.status)
            except (FewLabelError, OSError) as error:
                return JSONResponse({"error": str(error)}, 409)
            except (ValueError, KeyError, TypeError, AttributeError):
                return JSONResponse({"error": "The request is not one that the page makes."}, 400)
            return JSONResponse({"result": result, "status": status})

        return endpoint

    def picture(request: Request) -> Response:
        content = session.picture(request.path_params["row"])
        return Response(content, 200 if content else 404, media_type="image/png")

    actions: dict[str, Callable[[Any], Any]] = {
        "status": lambda _: None,
        "rows": lambda body: session.rows(body["mode"]),
        "label": lambda body: session.label(body["row"], body["mark"], body["label"]),
        "judge": lambda _: session.judge(),
        "refit": lambda _: session.refit(),
    }
    routes = [
        *(Route(f"/api/{name}", action(act), methods=["POST"]) for name, act in actions.items()),
        Route("/picture/{row:int}", picture),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])
