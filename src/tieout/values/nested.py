"""Lists, structs, maps and JSON, all compared as one canonical JSON text.

In that text every number is a string that begins with #, and every other string begins with $.
An engine's JSON parser would otherwise pass long numbers through a float.
"""

from tieout.sql import Sql, as_text, call, case, coalesce, is_null, lambda_of, let, matches
from tieout.values import dates, numbers
from tieout.values.types import ColumnType, Kind

_TOKEN = r'(?s)"(?:[^"\\]|\\.)*"|-?[0-9][-+.0-9eE]*|[^-"0-9]+|.'


def from_text(cell: Sql) -> Sql:
    """NULL where the cell is not JSON."""
    return case((call("json_valid", cell), call("sorted_json", _tagged_json(cell))))


def from_typed(value: Sql, column_type: ColumnType) -> Sql:
    encoded = call("sorted_json", _encoded(value, column_type))
    return case((is_null(value), None), otherwise=encoded)


def as_plain_json(canonical: Sql) -> Sql:
    """Without the marks. JSON has no number for NaN, which becomes text."""

    def plain(token: Sql) -> Sql:
        number = call("replace_first", token, '^"#(-?[0-9][0-9.]*)"$', r"\1")
        return call("replace_first", number, '^"[$#]', '"')

    tokens = call("regexp_extract_all", canonical, _TOKEN, 0)
    joined = call("join_list", call("transform", tokens, lambda_of(plain)), "")
    return case((is_null(canonical), None), otherwise=joined)


def _tagged_json(text: Sql) -> Sql:
    def tagged(token: Sql) -> Sql:
        number = coalesce(numbers.from_text(token, numbers.MACHINE), token)
        return case(
            (call("startswith", token, '"'), call("concat", '"$', call("substr", token, 2))),
            (matches(token, "-?[0-9].*"), call("concat", '"#', number, '"')),
            otherwise=token,
        )

    tokens = call("regexp_extract_all", text, _TOKEN, 0)
    return call("join_list", call("transform", tokens, lambda_of(tagged)), "")


def _string(text: Sql | str) -> Sql:
    return call("json_string", call("concat", "$", text))


def _scalar_text(value: Sql, column_type: ColumnType) -> Sql:
    if column_type.kind is Kind.NUMBER:
        return numbers.from_typed(value, column_type)
    if column_type.kind is Kind.DATE:
        return coalesce(dates.from_typed(value, column_type, None), as_text(value))
    return _encoded(value, column_type) if column_type.parts else as_text(value)


def _encoded(value: Sql, column_type: ColumnType) -> Sql:
    return let(value, lambda v: case((is_null(v), "null"), otherwise=_present(v, column_type)))


def _present(value: Sql, column_type: ColumnType) -> Sql:
    parts = dict(column_type.parts)
    if column_type.stored_as == "LIST":
        each = lambda_of(lambda element: _encoded(element, parts["element"]))
        return call("concat", "[", call("join_list", call("transform", value, each), ","), "]")
    if column_type.stored_as == "STRUCT":
        members = [
            call("concat", _string(name), ":", _encoded(call("field", value, name), field_type))
            for name, field_type in column_type.parts
        ]
        return call("concat", "{", call("concat_ws", ",", *members), "}")
    if column_type.stored_as == "MAP":

        def member(entry: Sql) -> Sql:
            key = let(call("field", entry, "key"), lambda k: _scalar_text(k, parts["key"]))
            held = _encoded(call("field", entry, "value"), parts["value"])
            return call("concat", _string(key), ":", held)

        entries = call("transform", call("map_entries", value), lambda_of(member))
        return call("concat", "{", call("join_list", entries, ","), "}")
    if column_type.kind is Kind.JSON:
        return _tagged_json(as_text(value))
    if column_type.kind is Kind.BOOLEAN:
        return as_text(value)
    if column_type.kind is Kind.NUMBER:
        return call("concat", '"#', _scalar_text(value, column_type), '"')
    return _string(_scalar_text(value, column_type))
