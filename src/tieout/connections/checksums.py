"""Checksums that two databases compute alike, so that rows which agree need not travel."""

from abc import abstractmethod
from collections.abc import Collection, Sequence

from tieout.connections.base import ANY_NUMBER, BIGINT, Column, Connection
from tieout.values.types import Kind

_MAY_HOLD_COMMAS = (Kind.TEXT, Kind.JSON, Kind.BINARY)
BUCKET = "tieout_bucket"
UNDIGESTED = 10**40
"""Stands for the digest of a row that is too long for one. No true sum comes near it."""


class Checksumming(Connection):
    """Rows fall into buckets by their key. A bucket's checksum is its count and a sum of digests.

    Unlike an exclusive or, a sum does not cancel when a row is repeated.
    """

    multiplies_exactly = True

    def bucket(self, key: Sequence[str], count: int) -> str:
        """`key` has the encoded columns."""
        joined = self._joined([f"coalesce({each}, '')" for each in key])
        return f"mod({self._digest(joined, 32)}, {count})"

    def among(self, bucket: str, numbers: Collection[int]) -> str:
        return f"{bucket} IN ({','.join(map(str, sorted(numbers)))})" if numbers else "1 = 0"

    def checksums(
        self,
        columns: Sequence[tuple[Column, bool]],
        bucket: str,
        key: Sequence[str] | None,
        rest: str,
    ) -> tuple[list[Column], str]:
        """What `select` needs for each bucket's number, count, sum and number of distinct keys.

        Each column comes with whether to encode it as free text. `key` is None if it is unique.
        """
        cells = [
            # NULL is the only cell that is empty. A length says where free text ends.
            self._unless_null(each, self._counted(each.encoded or "") if is_free else each.encoded)
            for each, is_free in columns
        ]
        inner = [f"{bucket} AS {BUCKET}", f"{self._digest(self._joined(cells), 64)} AS digest"]
        keys = "count(*)"
        if key is not None:
            # Two keys with one digest only make their bucket look repeated, and so be fetched.
            joined = self._joined([f"coalesce({each}, '')" for each in key])
            inner.append(f"{self._digest(joined, 64)} AS which")
            keys = "count(DISTINCT which)"
        figures = [
            self.computed("bucket", BUCKET, BIGINT),
            self.computed("rows", "count(*)", BIGINT),
            self.computed("sum", "sum(digest)", ANY_NUMBER),
            self.computed("repeats", f"count(*) - {keys}", BIGINT),
        ]
        return figures, f"FROM (SELECT {', '.join(inner)} {rest}) digests GROUP BY {BUCKET}"

    @staticmethod
    def is_free_text(column: Column) -> bool:
        return column.type is None or column.type.kind in _MAY_HOLD_COMMAS

    def _unless_null(self, column: Column, text: str | None) -> str:
        return f"coalesce({text}, '')"

    @abstractmethod
    def _joined(self, texts: Sequence[str]) -> str:
        """With commas between."""

    @abstractmethod
    def _counted(self, text: str) -> str:
        """After its length in characters and a colon."""

    @abstractmethod
    def _digest(self, text: str, bits: int) -> str:
        """The first bits of the MD5 of its UTF-8: 32 with no sign, or 64 with one."""
