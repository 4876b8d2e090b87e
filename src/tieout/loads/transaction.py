"""One file's load: finish its rows, write them, balance the counts, and only then commit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from tieout.checks.flow import Balance, balance
from tieout.datasets.base import Dataset
from tieout.errors import TieoutError
from tieout.loads import dimensions, facts
from tieout.loads.finishing import Finishing
from tieout.loads.job import Job
from tieout.loads.log import Entry, Log
from tieout.result import Input, Status
from tieout.spec.formulas import Formula
from tieout.sql import Sql, select


@dataclass(frozen=True)
class Outcome:
    entry: Entry
    status: Status
    """FAILED has left the table as it was."""
    counts: Mapping[str, int]
    balance: Balance
    read: Input
    is_over_limit: bool = False
    rejects: Sql | None = None
    notices: Sequence[str] = ()


def load_file(
    job: Job,
    dataset: Dataset,
    log: Log,
    entry: Callable[[], Entry],
    formula: Formula,
    rivals: set[str],
    *,
    is_sure: bool,
) -> Outcome:
    """Unless `is_sure`, the first reject raises `UnfitCell`, before anything is written."""
    spec, warehouse = job.spec, job.warehouse

    def outcome(total: int, rejected: int, written: Mapping[str, int]) -> Outcome:
        flow = {"source_count": total, "insert_count": 0, "reject_count": rejected, **written}
        found = balance(formula, flow)
        status = Status.SUCCESS if found.holds and not rejected else Status.FAILED
        if rejected and written and (found.holds or found.is_due_to_rejects):
            status = Status.WARNING
        counts = _counts(
            flow
            if status is not Status.FAILED
            else {"source_count": total, "reject_count": rejected},
            job,
        )
        detail = {
            **entry().detail,
            "counts": counts,
            "flow": dict(found.counts),
            "variance": found.spelt_variance,
        }
        read = dataset.as_input("source", total)
        return Outcome(
            replace(entry(), detail=detail), status, counts, found, read, notices=dataset.notices()
        )

    if not job.engine.rows(select([1], dataset.relation.source, limit=1)):
        if not spec.allow_empty:
            raise TieoutError(
                f"{dataset.label} has no rows, and nothing was deleted. If that can be right, set "
                "allow_empty: true."
            )
        done = outcome(0, 0, {})
        if not job.is_new and not warehouse.is_dry:
            log.require_table()
            _commit(job, dataset, log, done, {})
        return done

    key = dimensions.surrogate_key(job) if spec.is_dimension else None
    added = (dimensions if spec.is_dimension else facts).added_columns(job)
    finishing = Finishing(job, dataset, {key: "bigint"} if key else {}, added, is_sure=is_sure)
    if not spec.is_dimension:
        facts.refuse_doubling(job, finishing, log, entry(), rivals)
    parted = finishing.sorted() if is_sure else None
    rejected, allowed = parted.rejected if parted else 0, spec.max_rejects
    if parted and rejected and not (allowed and allowed.covers(rejected, parted.total)):
        done = replace(outcome(parted.total, rejected, {}), is_over_limit=True)
    else:
        changes = (
            dimensions.Changes(job, finishing, dataset, parted.good)
            if parted and spec.is_dimension
            else facts.Changes(job, finishing, parted)
        )
        # Counted apart from the rows that are finished, or the balance could not fail.
        total = job.beside(lambda: parted.total if parted else dataset.count(job.engine))
        if not warehouse.is_dry:
            log.require_table()
            if job.is_new:
                warehouse.create(
                    job.table, finishing.columns.slots, key and finishing.columns.slot(key).name
                )
        written = changes.write()
        done = outcome(total.result(), rejected, written)
        if done.status is not Status.FAILED and not warehouse.is_dry:
            _commit(job, dataset, log, done, {"create": 0} if job.is_new else {})
    notices = [*finishing.notices, *done.notices]
    if job.is_new and done.status is not Status.FAILED:
        columns = ", ".join(f"{each.name} {each.declared}" for each in finishing.columns.slots)
        notices.insert(
            0, f"{'Would create' if warehouse.is_dry else 'Created'} {job.table.name}: {columns}."
        )
    return replace(done, rejects=parted.rejects if parted else None, notices=notices)


def _counts(flow: Mapping[str, int], job: Job) -> dict[str, int]:
    names = {
        "source": "source_count",
        "inserted": "insert_count",
        "deleted": "deleted",
        "rejected": "reject_count",
    }
    counts = {name: flow.get(label, 0) for name, label in names.items()}
    if job.spec.is_dimension:
        counts["updated"] = flow.get("update_count", flow.get("update_insert_count", 0))
        counts["unchanged"] = flow.get("match_count", 0)
    return counts


def _commit(job: Job, dataset: Dataset, log: Log, done: Outcome, first: Mapping[str, int]) -> None:
    flow = done.balance.counts
    changed = {"delete": done.counts["deleted"], "update": done.counts.get("updated", 0)}
    inserted = {"insert": flow["insert_count"] + flow.get("update_insert_count", 0)}
    log.append(done.entry, {**first, **{name: n for name, n in changed.items() if n}, **inserted})
    dataset.confirm_unchanged()
    job.warehouse.commit()
