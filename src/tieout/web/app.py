"""Puts the server together, and runs it."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from importlib.resources import files
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from tieout import __version__
from tieout.errors import TieoutError
from tieout.hub import users
from tieout.hub.queries import NotFound
from tieout.spec.hub import HubSpec
from tieout.web import api, compare_pages, guard, login, matching, monitoring, pages, work
from tieout.web.board import Board
from tieout.web.rendering import back, page, url
from tieout.web.uploads import Uploads


def create(board: Board, host: str = "127.0.0.1", names: Sequence[str] = ()) -> FastAPI:
    """`names` are those by which other machines know this one."""
    is_shared = bool(names) or not guard.is_loopback(host)
    if is_shared and not board.read(users.exist):
        raise TieoutError(
            "Other machines could reach the dashboard, and anyone on them change the hub. First "
            "add a user with `tieout users add NAME`."
        )
    app = FastAPI(
        title="Tieout",
        version=__version__,
        description=api.__doc__ or "",
        openapi_url=None,
        lifespan=_with_uploads,
    )
    app.state.board, app.state.needs_login, app.state.attempts = board, is_shared, guard.Attempts()
    app.add_middleware(guard.Gate, hosts=[host, socket.gethostname(), *names] if is_shared else [])
    known, from_form = Depends(guard.viewer), Depends(guard.from_our_form)
    for router in (api.router, matching.api):
        app.include_router(router, dependencies=[known, Depends(guard.not_by_cookie)])
    app.include_router(login.router, dependencies=[from_form], include_in_schema=False)
    for router in (pages.router, work.router, compare_pages.router, matching.pages):
        app.include_router(router, dependencies=[known, from_form], include_in_schema=False)
    app.get("/metrics", dependencies=[known], include_in_schema=False)(monitoring.metrics)
    app.get("/healthz", include_in_schema=False)(monitoring.health)
    app.get("/api/openapi.json", dependencies=[known], include_in_schema=False)(
        lambda: app.openapi()
    )
    app.get("/api", dependencies=[known], include_in_schema=False)(_reference)
    app.get("/static/report.css", include_in_schema=False)(_report_style)
    app.mount("/static", StaticFiles(packages=[("tieout.web", "static")]))
    for kind in (TieoutError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _explain)
    return app


@asynccontextmanager
async def _with_uploads(app: FastAPI) -> AsyncIterator[None]:
    async def sweep() -> None:
        while True:
            await asyncio.sleep(60)
            app.state.uploads.sweep()

    with closing(Uploads()) as app.state.uploads:
        sweeping = asyncio.create_task(sweep())
        yield
        sweeping.cancel()


def _reference(request: Request) -> Response:
    return page(request, "api", described=request.app.openapi())


def _report_style() -> Response:
    return Response(
        files("tieout.reports").joinpath("templates/report.css").read_bytes(), media_type="text/css"
    )


def _explain(request: Request, error: Exception) -> Response:
    status, message, headers = 500, "Tieout hit a fault of its own. Its log has more.", {}
    if isinstance(error, TieoutError):
        status, message = 404 if isinstance(error, NotFound) else 400, str(error)
    elif isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, dict(error.headers or {})
    elif isinstance(error, RequestValidationError):
        mistakes = (
            f"{'.'.join(map(str, each['loc'][1:]))}: {each['msg']}." for each in error.errors()
        )
        status, message = 422, " ".join(mistakes)
    if request.url.path.startswith(("/api/", "/metrics")):
        response = api.answer({"status": "ERROR", "error": message}, status)
    elif status == 401:
        return back(
            url(
                "/login",
                to=str(request.url.replace(scheme="", netloc=""))
                if request.method == "GET"
                else None,
            )
        )
    else:
        response = page(request, "problem", status, message=message, code=status)
    response.headers.update(headers)
    return response


def serve(
    hub: HubSpec,
    project: Path | None,
    host: str,
    port: int,
    announce: Callable[[str], None],
    names: Sequence[str] = (),
    certificate: Sequence[Path] = (),
) -> None:
    import uvicorn

    with closing(Board(hub, project)) as board:
        config = uvicorn.Config(
            create(board, host, names),
            log_level="warning",
            server_header=False,
            ssl_certfile=certificate[0] if certificate else None,
            ssl_keyfile=certificate[-1] if certificate else None,
            timeout_graceful_shutdown=5,
        )
        try:
            config.load()
            listener = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except (OSError, OverflowError) as error:
            raise TieoutError(
                f"The server cannot start on {host}, port {port}: {error}. Choose another --port, "
                "or check --certificate."
            ) from None
        with listener:
            with board.mirror.reading():  # So that the first page need not wait for it.
                shown = f"[{host}]" if ":" in host else host
            announce(f"http{'s' * bool(certificate)}://{shown}:{listener.getsockname()[1]}")
            uvicorn.Server(config).run([listener])
