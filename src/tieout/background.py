"""Work in other threads that never holds up Ctrl-C, as an executor's would."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

_Answer = TypeVar("_Answer")


def started(work: Callable[[], _Answer]) -> Future[_Answer]:
    answer: Future[_Answer] = Future()

    def run() -> None:
        try:
            answer.set_result(work())
        except BaseException as error:
            answer.set_exception(error)

    Thread(target=run, daemon=True).start()
    return answer


def side_by_side(jobs: Sequence[Callable[[], _Answer]]) -> list[_Answer]:
    """An error waits for the other jobs, which must not be at work when their folder goes."""
    others = [started(job) for job in jobs[1:]]
    try:
        first = [job() for job in jobs[:1]]
    except Exception:
        for each in others:
            each.exception()
        raise
    for each in others:
        each.exception()
    return first + [each.result() for each in others]
