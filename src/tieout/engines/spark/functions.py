"""Spark's spelling of the functions that engines do not share."""

from tieout.engines.base import Functions


def shortest(text: str, width: str, digits: range) -> str:
    """Java's text of a float may have digits to spare. If fewer do as well, those."""
    own = "length(regexp_replace(_f, '^[-0.]+|[.]|[0.]*(E.*)?$', ''))"
    value = f"CAST(_f AS {width})"
    tries = " ".join(
        f"WHEN {own} <= {n} THEN _f WHEN try_cast({fewer} AS {width}) = {value} THEN {fewer}"
        for n in digits
        for fewer in [f"format_string('%.{n - 1}e', CAST({value} AS DOUBLE))"]
    )
    spelt = f"CAST(CAST({text} AS {width}) AS STRING)"
    return (
        f"transform(array({spelt}), _f -> CASE WHEN _f NOT RLIKE '[0-9]' THEN _f {tries} ELSE _f "
        "END)[0]"
    )


def as_duckdb_spells(number: str) -> str:
    """10000000.0, 1e+16, 1e-05 and inf, from any spelling of a float with no digit to spare."""
    plain = "CAST(CAST(_s AS DECIMAL(38, 21)) AS STRING)"
    power = "CAST(regexp_extract(_s, '[eE](.*)', 1) AS INT)"
    return (
        f"transform(array({number}), _s -> CASE WHEN _s NOT RLIKE '[0-9]' THEN "
        "replace(lower(_s), 'inity', '') WHEN _s NOT RLIKE '[eE]' THEN _s "
        rf"WHEN {power} BETWEEN -4 AND 15 THEN regexp_replace({plain}, '(\\..[0-9]*?)0*$', '$1') "
        rf"ELSE concat(regexp_replace(_s, '\\.?0*[eE].*', ''), format_string('e%+03d', {power})) "
        "END)[0]"
    )


def _hashed(*values: str) -> str:
    # Its hash passes over NULL, so that (NULL, 1) would be (1, NULL).
    return f"xxhash64({', '.join(f'isnull({each}), {each}' for each in values)})"


def _local_to_utc(local: str, zone: str) -> str:
    """Of the hour that comes twice, Spark takes the first and DuckDB the second."""
    shift = "INTERVAL 3 HOURS"
    later = f"(convert_timezone({zone}, 'UTC', _t + {shift}) - {shift})"
    return (
        f"transform(array({local}), _t -> IF(convert_timezone('UTC', {zone}, {later}) = _t, "
        f"{later}, convert_timezone({zone}, 'UTC', _t)))[0]"
    )


def _enclosed_json(text: str) -> str:
    """Its parser stops after the first value, whatever follows."""
    return f"""try_parse_json(concat('[[', {text}, '],"tieout\\\\u0001end"]'))"""


_END = '],"tieout\\\\u0001end"]'
FUNCTIONS: Functions = {
    "let": "transform(array({0}), {1})[0]",
    "unpivot": "posexplode(array({all})) AS (position, cell)",
    "byte_length": "octet_length({0})",
    "utf8_bytes": "CAST({0} AS BINARY)",
    "concat_present": "concat_ws('', {all})",
    "split_on": r"split({0}, concat('\\Q', {1}, '\\E'))",
    "element": "try_element_at({0}, {1})",
    "field": "{0}[{1}]",
    "join_list": "coalesce(array_join({0}, {1}), '')",
    "list": "collect_list({0})",
    "list_sort": "array_sort({0})",
    # Spark's own gives a double.
    "quantile_disc": "try_element_at(array_sort(collect_list({0})), "
    "CAST(greatest(ceil(count({0}) * {1}), 1) AS INT))",
    "for_summing": "CAST({0} AS DECIMAL(38, {1}))",
    # With no lambda, in which Spark allows no subquery.
    "json_string": r"nullif(regexp_replace(to_json(array({0})), '\\A.|.\\z', ''), 'null')",
    "json_valid": lambda text: (
        f"transform(array(to_json({_enclosed_json(text)})), _j -> coalesce(endswith(_j, '{_END}') "
        "AND json_array_length(_j) = 2 AND json_array_length(get_json_object(_j, '$[0]')) = 1, "
        "false))[0]"
    ),
    "sorted_json": "to_json(try_parse_json({0}))",
    "float_text": lambda value: as_duckdb_spells(shortest(value, "FLOAT", range(6, 9))),
    "fail": "raise_error({0})",
    "is_finite": "(abs({0}) < double('inf'))",
    "quotient": "({0} DIV {1})",
    "try_divide": "try_divide(CAST({0} AS DOUBLE), CAST({1} AS DOUBLE))",
    "microseconds": "unix_micros(CAST({0} AS TIMESTAMP_LTZ))",
    "from_microseconds": "CAST(timestamp_micros({0}) AS TIMESTAMP_NTZ)",
    "utc": "CAST({0} AS TIMESTAMP_NTZ)",
    "local_to_utc": _local_to_utc,
    # It cannot compose accents, but under this collation they are equal all the same.
    "composed": r"collate(regexp_replace({0}, '[\\p{{Cc}}\\p{{Cf}}]', '?'), 'UNICODE')",
    # Letter by letter: Java would turn ß into SS, and mind where a sigma stands.
    "upper": "upper(translate({0}, 'ß', 'ẞ'))",
    "lower": "lower(translate({0}, 'Σİ', 'σi'))",
    "ltrim": "TRIM(LEADING {1} FROM {0})",
    "rtrim": "TRIM(TRAILING {1} FROM {0})",
    "sha256": "sha2({0}, 256)",
    "row_id": "monotonically_increasing_id()",
    "hash_fixed": _hashed,
    "hash_text": "xxhash64({0})",
}
