"""Views in business words. None adds up amounts, since SQLite's own sum would round them."""

from typing import Any

import sqlalchemy as sa

from tieout.evidence import AGE_BANDS, OLDEST_BAND
from tieout.hub import tables as t
from tieout.hub.columns import DaysBetween


def age_band(age: Any) -> Any:
    return sa.case(*((age <= days, name) for name, days in AGE_BANDS.items()), else_=OLDEST_BAND)


def definitions() -> dict[str, Any]:
    item, ticket, daily = t.dim_discrepancy.c, t.dim_ticket.c, t.fact_daily_summary.c
    check = t.series.c.check_name
    source, target = t.dim_source.alias("source"), t.dim_source.alias("target")
    items = t.dim_discrepancy.join(t.series).join(t.dim_ticket)
    with_systems = (
        items.outerjoin(t.run, t.run.c.run_id == t.series.c.latest_run_id)
        .outerjoin(source, source.c.source_key == t.run.c.source_key)
        .outerjoin(target, target.c.source_key == t.run.c.target_key)
    )
    age = DaysBetween(item.opened_on, sa.func.current_date())
    unresolved = (
        sa.select(
            item.discrepancy_id,
            check,
            t.series.c.parameters,
            item.record,
            item.part,
            item.type,
            item.cause,
            item.state,
            item.source_amount,
            item.target_amount,
            item.difference,
            item.currency,
            item.transaction_date,
            item.opened_on,
            age.label("age_in_days"),
            age_band(age).label("age"),
            item.ticket_key.label("ticket"),
            ticket.assignee,
            source.c.system.label("source_system"),
            target.c.system.label("target_system"),
        )
        .select_from(with_systems)
        .where(t.IS_UNRESOLVED)
    )
    found = unresolved.subquery("unresolved").c

    def counted(*by: Any) -> Any:
        figures = sa.func.count().label("open_count"), sa.func.min(found.opened_on).label("oldest")
        return sa.select(*by, *figures).group_by(*by)

    flows = [sa.func.sum(each) for each in (daily.opened, daily.reopened, daily.resolved)]
    running = sa.func.sum(flows[0] + flows[1] - flows[2]).over(
        partition_by=check, order_by=t.dim_date.c.date
    )
    return {
        "open_discrepancies": unresolved,
        "discrepancy_ageing": counted(found.check_name, found.age),
        "discrepancies_by_system": counted(found.source_system, found.target_system),
        "discrepancies_by_cause": sa.select(
            ticket.check_name,
            ticket.title.label("cause"),
            ticket.root_cause,
            ticket.ticket_key.label("ticket"),
            ticket.assignee,
            ticket.open_count,
            ticket.open_amount,
        ).where(ticket.open_count > 0),
        "discrepancy_trend": sa.select(
            check,
            t.dim_date.c.date,
            *map(sa.label, ("opened", "reopened", "resolved"), flows),
            running.label("open_count"),
        )
        .select_from(t.fact_daily_summary.join(t.series).join(t.dim_date))
        .group_by(check, t.dim_date.c.date),
        "time_to_resolve": sa.select(
            item.discrepancy_id,
            check,
            item.cause,
            ticket.root_cause,
            item.resolution,
            item.opened_on,
            item.valid_from.label("resolved_on"),
            DaysBetween(item.opened_on, item.valid_from).label("days_to_resolve"),
        )
        .select_from(items)
        .where(item.state == t.RESOLVED),
    }


def create(link: sa.Connection) -> None:
    for name, query in definitions().items():
        body = query.compile(link, compile_kwargs={"literal_binds": True})
        link.exec_driver_sql(f"CREATE VIEW {name} AS {body}")


def drop(link: sa.Connection) -> None:
    for name in definitions():
        link.exec_driver_sql(f"DROP VIEW IF EXISTS {name}")
