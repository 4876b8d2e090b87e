"""Files that Spark's own readers take exactly. For any other, these give None."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tieout.engines.base import ParquetScan, Relation, TextScan
from tieout.engines.spark import columns
from tieout.values.types import TEXT


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def text(session: Any, scan: TextScan) -> Any:
    """Its CSV reader mends what is irregular without a word, so every line is looked at first."""
    if scan.keeps_empty_text or not (paths := _paths(scan.paths)) or not scan.delimiter.isascii():
        return None
    separator, quote = (
        f"\\x{{{ord(each):x}}}" if each else "" for each in (scan.delimiter, scan.quote)
    )
    bare = f"[^{separator}{quote}\\x00]*+"
    one = f"(?:{quote}(?:[^{quote}\\x00]++|{quote}{quote})*+{quote}|{bare})" if quote else bare
    record = rf"\A(?![\x00-\x20]+\z){one}(?:{separator}{one}){{{scan.width - 1}}}\z|\A\z"
    lines = session.read.text(paths)
    is_odd = f"NOT is_valid_utf8(value) OR octet_length(value) > {scan.longest}"
    if not lines.where(f"{is_odd} OR NOT value RLIKE r'{record}'").isEmpty():
        return None
    return session.read.csv(
        paths,
        ", ".join(f"c{n} STRING" for n in range(scan.width)),
        sep=scan.delimiter.replace("\\", "\\\\"),
        quote=scan.quote,
        escape=scan.quote or "\0",
        header=scan.has_header,
        maxColumns=scan.width + 1,
        mode="FAILFAST",
    )


def parquet(session: Any, scan: ParquetScan, local: Relation) -> Any:
    """`local` is the same scan in DuckDB, which has read the files' footers."""
    names, paths = local.names, _paths(scan.paths)
    if not paths or not all(map(columns.is_plain, local.types)):
        return None
    first = pq.read_schema(scan.paths[0])
    is_alike = all(pq.read_schema(each).equals(first) for each in scan.paths[1:])
    if not is_alike or tuple(first.names) != names[: len(first.names)]:
        return None
    texts = (each.type for each, held in zip(first, local.types, strict=False) if held == TEXT)
    if not all(pa.types.is_string(each) or pa.types.is_large_string(each) for each in texts):
        return None
    reader = session.read
    if scan.partitioned:
        parts = scan.paths[0].absolute().parts
        top = next(n for n, each in enumerate(parts) if "=" in each)
        reader = reader.option("basePath", Path(*parts[:top]).as_uri())
    frame = reader.parquet(*paths)
    return frame.selectExpr(*map(quoted, names)) if {*names} == {*frame.columns} else None


def _paths(paths: Sequence[Path]) -> list[str] | None:
    """Hadoop hides some files even when they are named, and unpacks others by their ending."""
    is_hidden = re.compile(r"^[._]|\._COPYING_$|:|\.(deflate|lz4|snappy|zst|zstd|gzip)$")
    if any(is_hidden.search(each.name) for each in paths):
        return None
    return [
        "file://" + re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", each.absolute().as_posix())
        for each in paths
    ]
