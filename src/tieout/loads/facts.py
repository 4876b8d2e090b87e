"""Replaces the facts of one file, or of some values."""

from tieout.engines.base import cell
from tieout.errors import TieoutError
from tieout.loads.finishing import Finishing, Sorted
from tieout.loads.job import Job
from tieout.loads.log import Entry, Log
from tieout.loads.slots import Slot
from tieout.loads.warehouses.base import Rows
from tieout.sql import Operand, call, column, select
from tieout.values.types import Kind


def added_columns(job: Job) -> dict[str, str]:
    return {job.spec.file_column: "text", job.spec.load_id_column: "bigint"}


def refuse_doubling(
    job: Job, finishing: Finishing, log: Log, entry: Entry, rivals: set[str]
) -> None:
    """`rivals` are the project's other loads."""
    warehouse, earlier = job.warehouse, log.latest().get(entry.file_name)
    if (
        earlier
        and earlier.load_name in rivals
        and earlier.checksum != entry.checksum
        and not job.spec.replace_by
    ):
        raise TieoutError(
            f"{job.table.name} has rows of another {entry.file_name}, from the load "
            f"{earlier.load_name}, which this would delete. Give the files different names."
        )
    id_column = warehouse.quoted(_stamps(job, finishing)[1][0].name)
    for other in log.current:
        is_twin = (
            entry.checksum
            and other.checksum == entry.checksum
            and other.file_name != entry.file_name
        )
        if is_twin and warehouse.query(
            f"SELECT 1 FROM {warehouse.qualified(job.table)} WHERE {id_column} = "
            f"{warehouse.literal(other.load_id)} LIMIT 1"
        ):
            raise TieoutError(
                f"{entry.file_name} has the same content as {other.file_name}, which is loaded "
                "already, and would double its rows. Move it away."
            )


class Changes:
    def __init__(self, job: Job, finishing: Finishing, parted: Sorted | None) -> None:
        """With nothing `parted`, there are rows, and each is trusted to be good."""
        self._job, self._finishing = job, finishing
        self._has_rows = parted is None or parted.rejected < parted.total
        values, source, joins = finishing.trusting()
        if parted:
            values, source, joins = [column(f"v{n}") for n in range(len(values))], parted.good, []
        columns = [*zip(finishing.slots, values, strict=True), *_stamps(job, finishing)]
        self._rows = job.rows(columns, source, joins, waits=not job.warehouse.streams)

    def write(self) -> dict[str, int]:
        """Gives the flow counts, and how many rows were deleted."""
        job, rows, warehouse, deleted = self._job, self._rows, self._job.warehouse, 0
        if self._has_rows and not job.is_new:
            earlier = warehouse.holding(job.table, _replaced(job, self._finishing, rows))
            if warehouse.is_dry:
                [(deleted,)] = warehouse.query(f"SELECT count(*) {earlier}")
            else:
                deleted = warehouse.execute(f"DELETE {earlier}")
        inserted = (
            rows.count
            if warehouse.is_dry
            else warehouse.insert(warehouse.qualified(job.table), rows)
        )
        return {"deleted": deleted, "insert_count": inserted}


def _stamps(job: Job, finishing: Finishing) -> list[tuple[Slot, Operand]]:
    remedy = "Add it, or name another under {}"
    return [
        job.stamp(finishing.columns.slot(name, remedy.format(setting)), value)
        for setting, name, value in (
            ("file_column", job.spec.file_column, job.file_name),
            ("load_id_column", job.spec.load_id_column, job.load_id),
        )
    ]


def _replaced(job: Job, finishing: Finishing, rows: Rows) -> Rows:
    if not job.spec.replace_by:
        return job.rows(_stamps(job, finishing)[:1], job.engine.store_integers({"n": [1]}))
    distinct = select(
        [cell(n) for n in finishing.key], rows.source, group_by=[cell(n) for n in finishing.key]
    )
    prefix = len(job.warehouse.binary_prefix)
    values = [
        (
            slot := rows.slots[n],
            call("substring", cell(n), prefix + 1) if slot.kind is Kind.BINARY else cell(n),
        )
        for n in finishing.key
    ]
    return job.rows(values, distinct)
