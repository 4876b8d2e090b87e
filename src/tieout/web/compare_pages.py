"""The Compare page, for people who use no terminal."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, UploadFile
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from markupsafe import Markup

from tieout.checks import names
from tieout.errors import TieoutError
from tieout.reports import files
from tieout.reports import page as report
from tieout.result import Status
from tieout.web import comparing, guard
from tieout.web.comparing import Settings
from tieout.web.guard import Viewer
from tieout.web.rendering import back, page

router = APIRouter()
_ROWS_SHOWN = 100


@router.get("/compare")
def start(request: Request) -> HTMLResponse:
    return page(request, "upload", most=guard.MAX_UPLOAD // 2**20)


@router.post("/compare")
def upload(
    request: Request,
    user: Viewer,
    source: UploadFile,
    target: UploadFile,
    kind: Annotated[str, Form()] = "rows",
) -> RedirectResponse:
    name = request.app.state.uploads.keep(user.name, [source, target])
    return back(f"/compare/{name}" + "?kind=match" * (kind == "match"))


@router.get("/compare/{name}")
def compare(
    request: Request, user: Viewer, name: str, given: Annotated[Settings, Query()]
) -> HTMLResponse:
    uploads = request.app.state.uploads
    found = uploads.get(user.name, name)
    source, target = comparing.previews(uploads, found, given)
    with comparing.compared(uploads, found, given) as result:
        body = Markup(report.fragment([result], _ROWS_SHOWN, styled=False))
    lone = [
        [each for each in own.columns if names.position_of(each, other.columns) is None]
        for own, other in ((source, target), (target, source))
    ]
    return page(
        request,
        "compare",
        files=[source, target],
        lone=lone,
        given=given,
        check=given.of_the_check(),
        result=result,
        report=body,
        query=request.url.query,
    )


@router.get("/compare/{name}/{file}")
def download(
    request: Request,
    user: Viewer,
    name: str,
    file: Literal["report.xlsx", "report.html", "tieout.yaml"],
    given: Annotated[Settings, Query()],
) -> Response:
    uploads = request.app.state.uploads
    found = uploads.get(user.name, name)
    with comparing.compared(uploads, found, given) as result, TemporaryDirectory() as folder:
        if result.status is Status.ERROR:
            raise TieoutError(result.summary)
        if file == "tieout.yaml":
            content = comparing.as_project(found, given, result).encode()
        else:
            content = files.write([result], Path(folder, file), ())[0].read_bytes()
    disposition = {"Content-Disposition": f'attachment; filename="{file}"'}
    return Response(content, headers=disposition, media_type="application/octet-stream")
