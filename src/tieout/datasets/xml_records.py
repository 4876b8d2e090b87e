"""XML in which one element repeats, once for each record. No entity is ever resolved."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from lxml import etree

from tieout.datasets import staging
from tieout.datasets.base import MAX_NESTING, Context, File, Part
from tieout.datasets.heading import folded
from tieout.errors import TieoutError, counted, listed
from tieout.spec.files import FileSpec

Element = etree._Element
_ELEMENTS_TO_JUDGE_BY = 20_000
_SCHEMA_ATTRIBUTE = "{http://www.w3.org/2001/XMLSchema-instance}"


def read(file: File, spec: FileSpec, context: Context) -> Part:
    names: dict[str, None] = {}
    outside: Counter[str] = Counter()
    try:
        tag = spec.part or _record_tag(file, spec, context.named)

        def batches() -> Iterator[list[list[str | None]]]:
            for batch in staging.by_column(
                file.label, _records(file, spec, tag, outside) if tag else ()
            ):
                names.update(dict.fromkeys(batch))
                yield list(batch.values())

        scan = staging.stage(batches(), context)
    except etree.XMLSyntaxError as error:
        raise TieoutError(
            f"{file.label}, line {max(error.lineno or 1, 1):,}: this is not well-formed XML. Mend "
            "it, or export the file again.",
            excerpt=error.msg,
        ) from None
    if spec.part and not names and outside:
        raise TieoutError(
            f"{file.label} has no element '{spec.part}' with anything in it. It has: "
            f"{listed(outside)}."
        )
    notice = (
        f"{file.label}: skipped {counted(outside.total(), 'value')} outside the {tag} records: "
        f"{listed(outside)}."
    )
    reading = f"XML, {tag} records" if tag else "XML"
    return Part(scan, tuple(names), reading, notices=(notice,) if outside else (), is_sparse=True)


def _parsed(file: File, spec: FileSpec, tag: str | None = None) -> Iterator[Element]:
    """Each element as it ends, and at last the root."""
    with file.path.open("rb") as stream:
        events: Any = etree.iterparse(
            stream,
            tag=tag and f"{{*}}{tag}",
            encoding=spec.encoding,
            resolve_entities=False,
            load_dtd=False,
            no_network=True,
            remove_comments=True,
            remove_pis=True,
        )
        for number, (_, element) in enumerate(events):
            definitions = element.getroottree().docinfo.internalDTD if number == 0 else None
            if definitions is not None and any(True for _ in definitions.iterentities()):
                raise _entity_error(file)
            yield element
        if tag:
            yield events.root


def _entity_error(file: File) -> TieoutError:
    return TieoutError(
        f"{file.label} uses XML entities, which are never resolved. Export it with their text "
        "written out."
    )


def _record_tag(file: File, spec: FileSpec, named: frozenset[str]) -> str | None:
    """The outermost element that holds a named column, else that repeats, else with values."""
    root = (
        next(iter(list(islice(_parsed(file, spec), _ELEMENTS_TO_JUDGE_BY))[-1:]))
        .getroottree()
        .getroot()
    )
    wanted = set(map(folded, named))
    level = [root]
    repeating: list[str] = []
    holding: list[str] = []
    while level := [child for parent in level for child in parent if isinstance(child.tag, str)]:
        tags = Counter(_name(each.tag) for each in level)
        nested = [each for each in level if len(each) or each.attrib]
        structured = {_name(each.tag) for each in nested}
        repeated = [
            tag
            for tag, count in tags.items()
            if count > 1 and (tag in structured or len(tags) == 1)
        ]
        with_name = {
            _name(e.tag)
            for e in nested
            if wanted & {folded(_name(n)) for n in [*e.attrib, *(c.tag for c in e)]}
        }
        if with_name:
            repeating = [tag for tag in repeated if tag in with_name] or sorted(with_name)
            break
        if repeated and not repeating:
            repeating = repeated
        if not holding:
            holding = [
                _name(e.tag)
                for e in nested
                if not len(e) or any(not len(c) and not c.attrib for c in e)
            ]
    choices = repeating or holding or ([_name(root.tag)] if any(each.text for each in root) else [])
    if len(choices) > 1:
        raise _several_kinds(file, choices)
    return choices[0] if choices else None


def _several_kinds(file: File, tags: list[str]) -> TieoutError:
    return TieoutError(
        f"{file.label} holds several kinds of record: {listed(tags)}. Pick one, as in "
        f"{file.label}#{tags[0]}."
    )


def _records(
    file: File, spec: FileSpec, tag: str, outside: Counter[str]
) -> Iterator[dict[str, str | None]]:
    names: set[str] = set()
    earlier = root = None
    for element in _parsed(file, spec, tag):
        if element is earlier or _name(element.tag) != tag:
            root = element
        elif next(element.iterancestors(element.tag), None) is None:
            record = {
                name or tag: _cell(value) for name, value in _fields(file, element, 0).items()
            }
            names.update(record)
            yield record
            # The parser is still at work on the newest element, so each goes one step late.
            if earlier is not None and (parent := earlier.getparent()) is not None:
                parent.remove(earlier)
            element.clear(keep_tail=True)  # type: ignore[call-arg]
            earlier = element
    for element in () if root is None else root.iter(etree.Element):
        own = [
            _name(name) for name in element.attrib if not str(name).startswith(_SCHEMA_ATTRIBUTE)
        ]
        outside.update(own + [_name(element.tag)] * bool((element.text or "").strip()))
        is_beside = earlier is not None and element.getparent() is earlier.getparent()
        # What looks like a record under another name must not pass as a mere notice.
        if (
            is_beside
            and not spec.part
            and 2 * len(names & set(_fields(file, element, 0))) > len(names)
        ):
            raise _several_kinds(file, [tag, _name(element.tag)])


def _fields(file: File, element: Element, depth: int) -> dict[str, Any]:
    """Attributes and children by name, `a.b` further down, and the element's own text under ''.

    The values of a repeated child are a list, with a place for each of them.
    """
    if depth > MAX_NESTING:
        raise TieoutError(
            f"{file.label}, line {element.sourceline}: elements are nested more than "
            f"{MAX_NESTING} deep, which is the limit."
        )
    children: dict[str, list[dict[str, Any]]] = defaultdict(list)
    text = element.text or ""
    for child in element:
        if not isinstance(child.tag, str):
            raise _entity_error(file)
        is_leaf = not len(child) and not child.attrib
        children[_name(child.tag)].append(
            {"": child.text or ""} if is_leaf else _fields(file, child, depth + 1)
        )
        text += child.tail or ""
    fields: dict[str, Any] = {}
    for key, value in element.attrib.items():
        if not str(key).startswith(_SCHEMA_ATTRIBUTE):
            name = _name(key)
            fields[f"@{name}" if name in children or name in fields else name] = value
    if text.strip() or (not children and (text or (depth and not fields))):
        fields[""] = text
    for name, found in children.items():
        for inner in dict.fromkeys(inner for each in found for inner in each):
            path = f"{name}.{inner}" if inner else name
            while path in fields:
                path += "_"
            fields[path] = (
                found[0][inner] if len(found) == 1 else [each.get(inner) for each in found]
            )
    return fields


def _cell(value: Any) -> str | None:
    return value or None if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _name(tag: object) -> str:
    return str(tag).rpartition("}")[2]
