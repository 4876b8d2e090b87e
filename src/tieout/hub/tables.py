"""The hub's tables in the current format. docs/hub-schema.md says what each column holds."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Boolean, Date, Integer, Text

from tieout.hub.columns import ID, Amount, Moment

OPEN, ACCEPTED, RESOLVED = "open", "accepted", "resolved"
metadata = sa.MetaData()


def _table(name: str, key: str | None, /, *more: Any, **columns: Any) -> sa.Table:
    """A column that is given as `table.column` refers to that."""
    own: list[Any] = [sa.Column(key, ID, primary_key=True)] if key else []
    for title, held in columns.items():
        own.append(sa.Column(title, ID if isinstance(held, str) else held))
        if isinstance(held, str):
            # For BI tools to find. PostgreSQL would check each row, at five times the cost.
            own.append(sa.ForeignKeyConstraint([title], [held]).ddl_if(dialect="sqlite"))
    return sa.Table(name, metadata, *own, *more, sqlite_autoincrement=bool(key))


about = _table(
    "hub_format", None, version=Integer, last_discrepancy_id=ID, rewrites=ID, mask_key_check=Text
)
"""`rewrites` counts the times that stored versions were changed or removed."""

dim_date = _table(
    "dim_date",
    None,
    sa.PrimaryKeyConstraint("date_key"),
    date_key=Integer,
    date=Date,
    year=Integer,
    quarter=Integer,
    month=Integer,
    day=Integer,
    weekday=Integer,
    previous_day=Date,
    next_day=Date,
)

dim_source = _table(
    "dim_source",
    "source_key",
    sa.UniqueConstraint("digest"),
    name=Text,
    system=Text,
    owner=Text,
    file_name=Text,
    file_time=Moment,
    file_size=ID,
    checksum=Text,
    table_name=Text,
    query=Text,
    version=Text,
    extracted_at=Moment,
    digest=Text,
)

series = _table(
    "series",
    "series_id",
    sa.UniqueConstraint("check_name", "parameters"),
    check_name=Text,
    parameters=Text,
    latest_date=Date,
    latest_run_id=ID,
    acted_on=Date,
)

text = _table("stored_text", "text_id", sa.UniqueConstraint("digest"), digest=Text, body=Text)

run = _table(
    "run",
    "run_id",
    sa.Index("run_of_series", "series_id", "run_id"),
    sa.Index("run_by_status", "status"),
    series_id="series.series_id",
    kind=Text,
    date_key="dim_date.date_key",
    as_of=Date,
    status=Text,
    summary=Text,
    started_at=Moment,
    finished_at=Moment,
    run_by=Text,
    process=ID,
    spec_hash=Text,
    sql_text_id="stored_text.text_id",
    records_text_id="stored_text.text_id",
    source_key="dim_source.source_key",
    target_key="dim_source.source_key",
    counts=Text,
    report=Text,
    totals_digest=Text,
    totals_run_id=ID,
)

dim_ticket = _table(
    "dim_ticket",
    "ticket_key",
    sa.UniqueConstraint("check_name", "cause_code"),
    check_name=Text,
    cause_code=Text,
    title=Text,
    state=Text,
    assignee=Text,
    root_cause=Text,
    steps_taken=Text,
    opened_on=Date,
    closed_on=Date,
    open_count=ID,
    open_amount=Amount,
)

ticket_event = _table(
    "ticket_event",
    "event_id",
    sa.Index("event_of_ticket", "ticket_key"),
    ticket_key="dim_ticket.ticket_key",
    happened_at=Moment,
    who=Text,
    action=Text,
    detail=Text,
)

dim_discrepancy = _table(
    "dim_discrepancy",
    "discrepancy_key",
    discrepancy_id=ID,
    series_id="series.series_id",
    identity=Text().with_variant(Text(collation="C"), "postgresql"),
    key_text=Text,
    record=Text,
    part=Text,
    occurrence=Integer,
    type=Text,
    cause=Text,
    state=Text,
    resolution=Text,
    reason=Text,
    accepted_until=Date,
    differs_in=Text,
    source_values=Text,
    target_values=Text,
    source_amount=Amount,
    target_amount=Amount,
    difference=Amount,
    currency=Text,
    fingerprint=Text,
    basis_text_id="stored_text.text_id",
    ticket_key="dim_ticket.ticket_key",
    transaction_date=Date,
    opened_on=Date,
    valid_from=Date,
    valid_to=Date,
    is_current=Boolean,
    change=Text,
    changed_by=Text,
    changed_at=Moment,
    run_id="run.run_id",
)
IS_CURRENT = dim_discrepancy.c.is_current == sa.true()
IS_UNRESOLVED = sa.and_(IS_CURRENT, dim_discrepancy.c.state != sa.literal_column(f"'{RESOLVED}'"))
sa.Index("version_of_discrepancy", dim_discrepancy.c.discrepancy_id)
sa.Index(
    "current_by_identity",
    dim_discrepancy.c.series_id,
    dim_discrepancy.c.identity,
    unique=True,
    sqlite_where=IS_CURRENT,
    postgresql_where=IS_CURRENT,
)
sa.Index(
    "unresolved_by_ticket",
    dim_discrepancy.c.ticket_key,
    dim_discrepancy.c.discrepancy_id,
    sqlite_where=IS_UNRESOLVED,
    postgresql_where=IS_UNRESOLVED,
)

fact_discrepancy = _table(
    "fact_discrepancy",
    None,
    sa.PrimaryKeyConstraint("discrepancy_key"),
    discrepancy_key="dim_discrepancy.discrepancy_key",
    run_id="run.run_id",
    run_date_key="dim_date.date_key",
    transaction_date_key="dim_date.date_key",
    source_key="dim_source.source_key",
    target_key="dim_source.source_key",
    ticket_key="dim_ticket.ticket_key",
    source_amount=Amount,
    target_amount=Amount,
    difference=Amount,
)

fact_daily_summary = _table(
    "fact_daily_summary",
    None,
    sa.PrimaryKeyConstraint("series_id", "ticket_key", "date_key"),
    series_id="series.series_id",
    ticket_key="dim_ticket.ticket_key",
    date_key="dim_date.date_key",
    opened=ID,
    reopened=ID,
    resolved=ID,
    open_count=ID,
    accepted_count=ID,
    open_amount=Amount,
)


def _of_totals(name: str) -> sa.Table:
    return _table(
        name,
        None,
        sa.Index(f"{name}_of_run", "run_id"),
        run_id="run.run_id",
        group_values=Text,
        metric=Text,
        source_value=Text,
        target_value=Text,
        difference=Amount,
        verdict=Text,
    )


recon_summary, recon_detail = _of_totals("recon_summary"), _of_totals("recon_detail")

outbox = _table(
    "outbox",
    "message_id",
    body=Text,
    created_at=Moment,
    attempts=Integer,
    claimed_until=Moment,
    last_error=Text,
)

constant = _table("constant", None, sa.PrimaryKeyConstraint("name"), name=Text, value=Text)

flow = _table(
    "flow",
    None,
    sa.PrimaryKeyConstraint("job", "run", "label"),
    job=Text,
    run=Text,
    label=Text,
    value=Amount,
    recorded_at=Moment,
)

load = _table(
    "loads",
    None,
    sa.PrimaryKeyConstraint("table_name", "load_id"),
    table_name=Text,
    load_id=Text,
    load_name=Text,
    file_name=Text,
    checksum=Text,
    loaded_at=Moment,
    is_committed=Boolean,
    run_id=ID,
    **dict.fromkeys(("source", "inserted", "updated", "deleted", "rejected"), ID),
)

match = _table(
    "match",
    None,
    sa.PrimaryKeyConstraint("match_id"),
    series_id="series.series_id",
    run_id=ID,
    made_on=Date,
    made_by=Text,
    reason=Text,
    undone_by=Text,
    match_id=ID,
    pass_name=Text,
    residual=Amount,
    size=ID,
)

match_item = _table(
    "match_item",
    None,
    sa.PrimaryKeyConstraint("series_id", "identity"),
    sa.Index("item_of_match", "match_id"),
    series_id="series.series_id",
    identity=Text().with_variant(Text(collation="C"), "postgresql"),
    side=Integer,
    bucket=Text,
    currency=Text,
    day=Date,
    amount=Amount,
    **dict.fromkeys(("reference", "text", "batch", "cells"), Text),
    match_id="match.match_id",
    suggestions=Text,
)

match_veto = _table(
    "match_veto", None, series_id="series.series_id", match_id="match.match_id", identity=Text
)

user = _table(
    "hub_user", None, sa.PrimaryKeyConstraint("name"), name=Text, role=Text, password_hash=Text
)

token = _table(
    "hub_token",
    None,
    sa.PrimaryKeyConstraint("digest"),
    digest=Text,
    user_name=Text,
    expires_at=Moment,
)


def note_rewrite(link: sa.Connection) -> None:
    link.execute(about.update().values(rewrites=about.c.rewrites + 1))
