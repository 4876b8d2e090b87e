"""The version of the hub's format, and the steps from each version to the next."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import sqlalchemy as sa

from tieout.errors import TieoutError, listed
from tieout.hub import tables
from tieout.spec.formulas import DEFAULT_FORMULAS

if TYPE_CHECKING:
    from alembic.operations import Operations

MIGRATIONS: "list[Callable[[Operations], None]]" = []
"""The first leads from version 1 to 2. The views are made anew after any."""


def current_version() -> int:
    return len(MIGRATIONS) + 1


def version_of(link: sa.Connection, label: str) -> int | None:
    """None where there is no hub yet."""
    if not link.dialect.has_table(link, tables.about.name):
        return None
    version: int = link.execute(sa.select(tables.about.c.version)).scalar_one()
    if version > current_version():
        raise TieoutError(
            f"The hub {label} has format {version}, and this Tieout knows only up to "
            f"{current_version()}. Upgrade Tieout."
        )
    return version


def bring_up_to_date(link: sa.Connection, label: str) -> None:
    """Inside the caller's transaction, so that a hub is in one format or the other."""
    from tieout.hub import views

    if (version := version_of(link, label)) == current_version():
        return
    if version is None:
        if taken := sorted(set(sa.inspect(link).get_table_names()) & set(tables.metadata.tables)):
            raise TieoutError(
                f"{label} is no hub, and has tables that one needs: {listed(taken)}. Give the hub "
                "a database or a schema of its own."
            )
        tables.metadata.create_all(link, checkfirst=False)
        link.execute(
            tables.about.insert().values(
                version=current_version(), last_discrepancy_id=0, rewrites=0
            )
        )
        link.execute(tables.constant.insert().values(list(DEFAULT_FORMULAS.items())))
    else:
        from alembic.migration import MigrationContext
        from alembic.operations import Operations

        views.drop(link)
        for migrate in MIGRATIONS[version - 1 :]:
            migrate(Operations(MigrationContext.configure(link)))
        link.execute(tables.about.update().values(version=current_version()))
    views.create(link)
