"""The key under which masked values become digests. It is never in the hub, or in any SQL."""

import hmac
import secrets
from pathlib import Path

import sqlalchemy as sa

from tieout.engines.base import ArrowScan, Engine, cell
from tieout.errors import TieoutError
from tieout.evidence import Hide
from tieout.hub import tables as t
from tieout.sql import Sql, call, scalar, select


def key_for(link: sa.Connection, stated: str | None, file: Path) -> str:
    """Under another key, every masked discrepancy would look new."""
    known = link.scalar(sa.select(t.about.c.mask_key_check))
    if stated is None and known is None and not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(mode=0o600)
        file.write_text(secrets.token_hex(32), encoding="ascii")
    key = stated or (file.read_text(encoding="ascii").strip() if file.exists() else "")
    check = hmac.new(key.encode(), b"check", "sha256").hexdigest()[:16]
    if not key or known not in (None, check):
        raise TieoutError(
            f"The hub's masked values were stored under another key. Restore {file}, or give its "
            "content as mask_key under hub."
        )
    link.execute(t.about.update().values(mask_key_check=check))
    return key


def hider(engine: Engine, key: str) -> Hide:
    import pyarrow as pa

    inner, outer = (hmac.new(key.encode(), use, "sha256").hexdigest() for use in (b"in", b"out"))
    keys = engine.attach(ArrowScan(pa.table({"inner": [inner], "outer": [outer]}))).source

    def hide(text: Sql) -> Sql:
        for position in (0, 1):  # Twice, as HMAC does, so that no digest leads to another.
            text = call("sha256", call("concat", scalar(select([cell(position)], keys)), text))
        return call("concat", "masked:", call("left", text, 24))

    return hide
