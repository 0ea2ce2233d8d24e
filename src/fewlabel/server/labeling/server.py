"""Serves the labeling page to whoever has its token, on this machine alone."""

import tempfile
import webbrowser
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from string import Template
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from fewlabel.core.errors import FewLabelError
from fewlabel.report.report import HTML_FILE
from fewlabel.server import access
from fewlabel.server.labeling.session import LabelingSession

_STATIC = Path(__file__).with_name("static")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_NO_TOKEN = "Open the address that `fewlabel label` printed last, with its token."
Endpoint = Callable[[Request], Awaitable[Response]]


def serve(session: LabelingSession, port: int, browser: bool, say: Callable[[str], None]) -> None:
    """Serve the labeling page until Ctrl-C.

    Parameters
    ----------
    session : LabelingSession
    port : int
        0 picks a free one.
    browser : bool
        Whether to open the page.
    say : callable
        Shows the page's address to the user.
    """
    listener, token = access.listen(access.LOOPBACK, port), access.new_token()
    url = f"{access.url_of(listener)}/?token={token}"
    say(f"Labeling at {url} until Ctrl-C. Labels go to {session.folder.labels.path}")
    with closing(session), tempfile.TemporaryDirectory() as private, suppress(KeyboardInterrupt):
        session.start()
        if browser:  # through a file, since every account can read a browser's command line
            opener = Path(private, "open.html")
            opener.write_text(f'<meta http-equiv="refresh" content="0;url={url}">', "utf-8")
            webbrowser.open(opener.as_uri())
        config = uvicorn.Config(application(session, token), log_level="warning")
        uvicorn.Server(config).run([listener])


def application(session: LabelingSession, token: str) -> Starlette:
    """Return the page and its API, which answer only local requests that have the `token`.

    It is in every address and in no cookie, which a browser would send to other ports too.
    """
    index = Template((_STATIC / "index.html").read_text("utf-8")).substitute(token=token)

    async def guard(request: Request, proceed: Endpoint) -> Response:
        given = request.query_params.get("token", "")
        if not (access.is_local_request(request.headers) and access.is_token(given, token)):
            if request.method == "POST":
                return JSONResponse({"error": f"That was not saved. {_NO_TOKEN}"}, 403)
            return PlainTextResponse(_NO_TOKEN, 403)
        response = await proceed(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def action(act: Callable[..., Any]) -> Endpoint:
        def answer(body: Any) -> dict[str, Any]:
            with session.lock:
                return {"result": act(**body), "state": session.state()}

        async def endpoint(request: Request) -> Response:
            # No form and no other site's script can send this type without asking first.
            if request.headers.get("content-type", "").split(";")[0] != "application/json":
                return JSONResponse({"error": "Send JSON."}, 415)
            try:
                return JSONResponse(await run_in_threadpool(answer, await request.json()))
            except (FewLabelError, OSError) as error:
                return JSONResponse({"error": str(error)}, 409)
            except (ValueError, KeyError, TypeError, AttributeError):
                return JSONResponse({"error": "The request is not one that the page makes."}, 400)

        return endpoint

    def picture(request: Request) -> Response:
        views, row = session.views, request.path_params["row"]
        found = views.mark(row) == request.path_params["mark"] and views.picture(row)
        return Response(found[0], media_type=found[1]) if found else Response(status_code=404)

    def run_file(pattern: str, media_type: str, headers: dict[str, str]) -> Response:
        with session.folder.labels.lock():  # A refit may be swapping the folder.
            if (path := next(session.folder.path.glob(pattern), None)) is None:
                return PlainTextResponse("There is no model yet.", 404)
            content = path.read_bytes()
        headers = {name: value.format(name=path.name) for name, value in headers.items()}
        return Response(content, media_type=media_type, headers=headers)

    def report(_: Request) -> Response:
        return run_file(HTML_FILE, "text/html", {"Content-Security-Policy": _REPORT_POLICY})

    def predictions(_: Request) -> Response:
        download = {"Content-Disposition": 'attachment; filename="{name}"'}
        return run_file(f"predictions{session.views.suffix}", "application/octet-stream", download)

    actions: dict[str, Callable[..., Any]] = {
        "state": lambda: None,
        "label": session.label,
        "skip": session.skip,
        "saved": session.saved,
        "rename": session.rename,
        "refit": session.refit,
        "automatic": session.set_automatic,
        "audit": session.begin_audit,
        "finish": session.finish_audit,
    }
    routes = [
        Route("/", lambda _: HTMLResponse(index)),
        *(Route(f"/api/{name}", action(act), methods=["POST"]) for name, act in actions.items()),
        Route("/picture/{row:int}/{mark}", picture),
        Route("/report", report),
        Route("/predictions", predictions),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])
