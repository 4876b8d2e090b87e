"""What a column of the target holds without rounding or cutting it, by its declared type."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from tieout.values.types import Kind


@dataclass(frozen=True)
class Slot:
    kind: Kind | None
    """None for a type that we cannot vouch for."""
    name: str = ""
    declared: str = ""
    is_required: bool = False
    has_default: bool = False
    bits: int | None = None
    """Of a whole number."""
    is_unsigned: bool = False
    digits: tuple[int, int] | None = None
    """Of a decimal, before and after its point."""
    float_type: str | None = None
    """The value must survive a trip through this, unless it is a whole number within `bits`."""
    takes_nan: bool = False
    takes_truths: bool = False
    """Whether true and false stand for 1 and 0."""
    fraction: int | None = None
    """The digits of a second. None for a date with no time."""
    is_zoned: bool = False
    length: int | None = None
    size: int | None = None
    """In bytes."""
    is_padded: bool = False
    takes_nul: bool = True
    choices: tuple[str, ...] | None = None


def _all(names: str, slot: Slot) -> dict[str, Slot]:
    return dict.fromkeys(names.split(","), slot)


TEXT = Slot(Kind.TEXT)
DOUBLE = Slot(Kind.NUMBER, float_type="DOUBLE", takes_nan=True)
SINGLE = replace(DOUBLE, float_type="FLOAT")
DECIMAL = Slot(Kind.NUMBER)
MOMENT = Slot(Kind.DATE, fraction=6)
TYPES: Mapping[str, Slot] = {
    "tinyint": Slot(Kind.NUMBER, bits=8),
    **_all("smallint,int2", Slot(Kind.NUMBER, bits=16)),
    **_all("int,integer,int4", Slot(Kind.NUMBER, bits=32)),
    **_all("bigint,int8", Slot(Kind.NUMBER, bits=64)),
    **_all("decimal,numeric", DECIMAL),
    **_all("double,double precision,float8", DOUBLE),
    **_all("real,float4,float", SINGLE),
    **_all("boolean,bool", Slot(Kind.BOOLEAN)),
    "date": Slot(Kind.DATE),
    **_all("timestamp,datetime,timestamp without time zone", MOMENT),
    **_all("timestamptz,timestamp with time zone", replace(MOMENT, is_zoned=True)),
    **_all("time,time without time zone", Slot(Kind.TIME, fraction=6)),
    **_all("text,varchar,nvarchar,character varying", TEXT),
    **_all("char,nchar,character", Slot(Kind.TEXT, length=1, is_padded=True)),
    "uuid": Slot(Kind.UUID),
    "json": Slot(Kind.JSON),
    **_all("blob,bytea,varbinary", Slot(Kind.BINARY)),
}
"""Those that most databases share. Each adds its own."""


def parsed(
    declared: str, types: Mapping[str, Slot], *, bare_decimal: tuple[int, int] | None
) -> Slot:
    """`bare_decimal` is what a decimal with no size holds."""
    if found := re.fullmatch(r"(?is)enum\((.*)\)", declared):
        labels = re.findall(r"'((?:[^']|'')*)'", found[1])
        return replace(TEXT, choices=tuple(each.replace("''", "'") for each in labels))
    text = declared.lower()
    sizes = [int(each) for each in re.findall(r"(?<=[(,]) ?(-?\d+)", text)]
    words = re.sub(
        r"\(.*?\)|\b(unsigned|zerofill|not null|primary key|unique)\b", " ", text
    ).split()
    slot = types.get(text) or types.get(" ".join(words), Slot(None))
    slot = replace(slot, is_required="not null" in text)
    if "unsigned" in text:
        slot = replace(slot, is_unsigned=True)
    if slot.kind is Kind.NUMBER and not slot.bits and len(sizes) == 2 and slot.float_type:
        return replace(slot, digits=(sizes[0] - sizes[1], sizes[1]))
    if " ".join(words) in ("decimal", "numeric"):
        precision, scale = [*sizes, 0, 0][:2]
        if not 0 <= scale <= precision:
            return Slot(None)
        return replace(slot, digits=(precision - scale, scale) if sizes else bare_decimal)
    if sizes and slot.kind in (Kind.DATE, Kind.TIME):
        return replace(slot, fraction=sizes[0])
    if sizes and slot.kind is Kind.TEXT:
        return replace(slot, length=sizes[0])
    return replace(slot, size=sizes[0]) if sizes and slot.kind is Kind.BINARY else slot
