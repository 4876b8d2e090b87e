"""Counts the empty lines that a scan passes over, so that a notice can account for them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Timer

from tieout.engines.base import MAX_RECORD_BYTES, TextScan

_CHUNK = 2**20
_WAIT = 0.4
"""Seconds. Until a check's long query begins, the count would only compete for Python's lock."""


def empty_line_pattern(scan: TextScan) -> bytes:
    """Nothing but separators and empty quotes, up to the line feed."""
    cell = b"(?:" + re.escape(scan.quote.encode() * 2) + b")?"
    return cell + b"(?:" + re.escape(scan.delimiter.encode()) + cell + b")*\r?"


class EmptyLines:
    """The count takes a pass over the files, so it runs beside the check."""

    def __init__(self, scans: Sequence[tuple[TextScan, str]]) -> None:
        """Each scan comes with its line end."""
        self._scans = scans
        self._count: int | None = None
        self._stopped = False
        self._thread = Timer(_WAIT, self._count_quietly)
        self._thread.daemon = True
        self._thread.start()

    def stop(self) -> None:
        """Another pass is under way, which will `settle` the count."""
        self._stopped = True
        self._thread.cancel()

    def settle(self, count: int) -> None:
        self._count = count

    def count(self) -> int:
        self._thread.cancel()
        self._thread.join()
        self._stopped = False
        return self._counted() if self._count is None else self._count

    def _count_quietly(self) -> None:
        with suppress(OSError):  # `count` will meet it again.
            count = self._counted()
            if not self._stopped:
                self.settle(count)

    def _counted(self) -> int:
        return sum(
            self._in_file(path, scan, newline[-1].encode())
            for scan, newline in self._scans
            for path in scan.paths
        )

    def _in_file(self, path: Path, scan: TextScan, end: bytes) -> int:
        quote = scan.quote.encode()
        # Looking at the next byte first keeps this near the speed of reading the file.
        first = b"[\r\n" + re.escape(scan.delimiter.encode() + quote) + b"]"
        empty = re.compile(b"%b(?=%b)(?=%b%b)" % (end, first, empty_line_pattern(scan), end))
        count = quotes = 0
        with path.open("rb") as stream:
            while not self._stopped and (chunk := stream.read(_CHUNK)):
                text = (
                    end
                    + chunk
                    + (stream.readline(MAX_RECORD_BYTES) if end == b"\n" else stream.read())
                )
                text += b"" if text.endswith(end) else end
                has_quotes, counted_to = quote and quote in text, 0
                for found in empty.finditer(text):
                    quotes += text.count(quote, counted_to, found.start()) if has_quotes else 0
                    counted_to = found.start()
                    count += quotes % 2 == 0
                quotes += text.count(quote, counted_to) if has_quotes else 0
        return count
