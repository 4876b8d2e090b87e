"""Announces what is new. A message waits in the outbox until it is delivered, at least once."""

import hmac
import html
import json
import time
from collections.abc import Mapping
from datetime import date, timedelta

import sqlalchemy as sa

from tieout.background import started
from tieout.hub import tables as t
from tieout.hub.columns import now
from tieout.hub.stores import Store
from tieout.hub.tickets import discrepancies
from tieout.result import CheckResult
from tieout.spec.hub import HubSpec

_CLAIM = timedelta(minutes=2)
_PAUSES = (0.2, 1.0)
message = t.outbox.c


def announce(
    link: sa.Connection,
    run_id: int,
    parameters: Mapping[str, str],
    as_of: date,
    result: CheckResult,
) -> None:
    """In the run's transaction, so that neither is kept without the other. It quotes no data."""
    opened, reopened = result.hub["opened"], result.hub["reopened"]
    if not opened and not reopened:
        return
    series = "".join(f", {name} {value}" for name, value in parameters.items())
    text = (
        f"{result.status} {result.name} ({as_of}{series}): {discrepancies(opened)} opened, "
        f"{reopened:,} reopened, {result.hub['still_open']:,} still open."
    )
    body = {
        "text": html.escape(text, quote=False),  # Slack reads <, > and & as markup.
        "run": run_id,
        "check": result.name,
        "parameters": dict(parameters),
        "as_of": str(as_of),
        "status": str(result.status),
        "hub": dict(result.hub),
    }
    link.execute(t.outbox.insert().values(body=json.dumps(body), created_at=now(), attempts=0))


def deliver(store: Store, spec: HubSpec, seconds: float) -> tuple[int, str | None]:
    """Sends the oldest first, for at most this long. Gives how many still wait, and why."""
    deadline, pauses, error = time.monotonic() + seconds, list(_PAUSES), None
    while (left := deadline - time.monotonic()) > 0 and (claimed := _claim(store)):
        number, body = claimed
        try:
            error = started(lambda: _send(spec, number, body, left)).result(left)  # noqa: B023
        except TimeoutError:
            error = "no answer in time"
        with store.writing() as link:
            mine = message.message_id == number
            again = t.outbox.update().values(
                attempts=message.attempts + 1, claimed_until=None, last_error=error
            )
            link.execute(again.where(mine) if error else t.outbox.delete().where(mine))
        if error and (not pauses or pauses[0] > deadline - time.monotonic()):
            break
        if error:
            time.sleep(pauses.pop(0))
    with store.reading() as link:
        return link.scalar(sa.select(sa.func.count()).select_from(t.outbox)) or 0, error


def _claim(store: Store) -> tuple[int, str] | None:
    is_free = sa.or_(message.claimed_until.is_(None), message.claimed_until < now())
    oldest = sa.select(sa.func.min(message.message_id)).where(is_free).scalar_subquery()
    claim = (
        t.outbox.update().where(message.message_id == oldest).values(claimed_until=now() + _CLAIM)
    )
    with store.writing() as link:
        row = link.execute(claim.returning(message.message_id, message.body)).first()
    return None if row is None else (row.message_id, row.body)


def _send(spec: HubSpec, number: int, body: str, seconds: float) -> str | None:
    """What went wrong, in words that never hold the URL."""
    import urllib.error
    import urllib.request

    class NoRedirect(urllib.request.HTTPRedirectHandler):
        """It would turn the POST into a GET, and the message would be lost."""

        def redirect_request(self, *_: object) -> None:
            return None

    moment = str(int(time.time()))
    headers = {
        "Content-Type": "application/json",
        "X-Tieout-Id": str(number),
        "X-Tieout-Timestamp": moment,
    }
    if spec.webhook_secret:
        signed = hmac.new(spec.webhook_secret.encode(), f"{moment}.{body}".encode(), "sha256")
        headers["X-Tieout-Signature"] = f"sha256={signed.hexdigest()}"
    try:
        request = urllib.request.Request(spec.webhook or "", body.encode(), headers)
        urllib.request.build_opener(NoRedirect).open(request, timeout=seconds).close()
    except urllib.error.HTTPError as error:
        return f"HTTP status {error.code}"
    except Exception as error:
        return type(getattr(error, "reason", error)).__name__
    return None
