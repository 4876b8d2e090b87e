"""Text files in any encoding, as UTF-8."""

import codecs
from dataclasses import replace
from pathlib import Path

import chardet

from tieout.datasets.base import Context, File
from tieout.errors import TieoutError

_CHUNK = 2**20


def as_utf8(file: File, stated: str | None, context: Context) -> tuple[Path, str]:
    """The path of the file or of a recoded copy, and the encoding that it was read in."""
    encoding = stated or _detected(file, context.careful)
    if encoding == "utf-8" and not stated and not context.careful:
        return file.path, encoding
    # Whoever states UTF-8 does not mean its byte-order mark to be text.
    decoder = codecs.getincrementaldecoder("utf-8-sig" if encoding == "utf-8" else encoding)()
    target, line = context.scratch(), 1
    with file.path.open("rb") as stream, target.open("wb") as copy:
        try:
            while chunk := stream.read(_CHUNK):
                copy.write(decoder.decode(chunk).encode())
                line += chunk.count(b"\n")
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            raise undecodable(file, error, line) from None
    return target, encoding


def whole_text(file: File, stated: str | None, context: Context) -> str:
    return as_utf8(file, stated, replace(context, careful=True))[0].read_text(encoding="utf-8")


def undecodable(file: File, error: UnicodeDecodeError, first_line: int = 1) -> TieoutError:
    line = first_line + error.object.count(b"\n", 0, error.start)
    return TieoutError(
        f"{file.label}, line {line:,}: this is not {error.encoding} text. "
        "Name the file's encoding with --encoding, such as cp1252 or utf-16.",
        excerpt=repr(error.object[max(error.start - 20, 0) : error.end + 20]),
    )


def _detected(file: File, past_plain_start: bool) -> str:
    with file.path.open("rb") as stream:
        sample = stream.read(_CHUNK)
        while past_plain_start and sample.isascii() and (chunk := stream.read(_CHUNK)):
            sample = chunk + stream.readline(_CHUNK)
    name = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(sample) + 1,
        prefer_superset=not sample.isascii(),
    )["encoding"]
    return "utf-8" if name in (None, "ascii") else codecs.lookup(name).name
