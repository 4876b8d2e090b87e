"""Finds formulas that were saved with no value. They would otherwise be read as empty cells."""

import re
import zipfile
from pathlib import PurePosixPath

from lxml import etree

from tieout.datasets.base import File
from tieout.errors import TieoutError

_WITHOUT_VALUE = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_CHUNK = 2**22
_OVERLAP = 2**14
"""More than the longest formula, so that a cell is whole in some chunk."""


def refuse_uncalculated(file: File, sheet: str) -> None:
    if not zipfile.is_zipfile(file.path):
        return
    with zipfile.ZipFile(file.path) as archive:
        members = set(archive.namelist())
        # Excel lists its sheets here and always saves values, so its files need no second pass.
        about = archive.read("docProps/app.xml") if "docProps/app.xml" in members else b""
        if b"TitlesOfParts" in about or "xl/_rels/workbook.xml.rels" not in members:
            return
        if (member := _member(archive, sheet)) not in members:
            return
        with archive.open(member) as stream:
            text = b""
            while chunk := stream.read(_CHUNK):
                text = text[-_OVERLAP:] + chunk
                for found in _WITHOUT_VALUE.finditer(text):
                    start = text.rfind(b"<c ", 0, found.start())
                    tag = text[start : text.find(b">", start)]
                    # A formula that gave empty text says so by its type.
                    if start >= 0 and b't="str"' not in tag:
                        raise _error(file, sheet, tag)


def _member(archive: zipfile.ZipFile, sheet: str) -> str:
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    book, links = (
        etree.fromstring(archive.read(name), parser)
        for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    own = next(each for each in book.iter("{*}sheet") if each.get("name") == sheet)
    link = next(value for name, value in own.attrib.items() if str(name).endswith("}id"))
    target = next((each.get("Target", "") for each in links if each.get("Id") == link), "")
    return str(PurePosixPath("/xl") / target).lstrip("/")


def _error(file: File, sheet: str, tag: bytes) -> TieoutError:
    place = re.search(rb' r="(\w+)"', tag)
    return TieoutError(
        f"{file.label}#{sheet} has a formula with no saved value"
        f"{f' in {place[1].decode()}' if place else ''}. Open it in a spreadsheet and save it."
    )
