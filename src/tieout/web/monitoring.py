"""For Prometheus, and for a probe."""

import sqlalchemy as sa
from fastapi.responses import PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from tieout.errors import TieoutError
from tieout.hub.standing import WORST_FIRST
from tieout.web.guard import TheBoard


def metrics(board: TheBoard) -> Response:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"tieout_{name}", meaning, ("check", *labels), registry=registry)

    status = gauge("check_status", "1 for the status of the latest run.", "status")
    overdue = gauge("check_overdue", "1 if it has not run as often as it should.")
    finished = gauge("check_finished_timestamp_seconds", "When the latest run ended.")
    unresolved = gauge("open_discrepancies", "Open and accepted ones.")
    for each in board.checks():
        for name in WORST_FIRST:
            status.labels(each["check"], name).set(name == each["status"])
        overdue.labels(each["check"]).set(each["is_overdue"])
        if not each["part_of"]:  # Or a sum would count a schema's tables twice.
            unresolved.labels(each["check"]).set(each["open_count"])
        if each["finished_at"]:
            finished.labels(each["check"]).set(each["finished_at"].timestamp())
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


def health(board: TheBoard) -> Response:
    try:
        board.read(lambda link: link.scalar(sa.select(1)))
    except TieoutError:
        return PlainTextResponse("The hub cannot be reached.\n", 503)
    return PlainTextResponse("ok\n")
