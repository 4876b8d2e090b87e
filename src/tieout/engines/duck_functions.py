"""DuckDB's spelling of the functions that engines do not share."""

from tieout.engines.base import Functions


def _float_text(value: str) -> str:
    # DuckDB's own cast gives some floats a digit more than they need.
    tries = " ".join(
        f"WHEN TRY_CAST(printf('%.{digits}g', _f) AS FLOAT) = _f THEN printf('%.{digits}g', _f)"
        for digits in (6, 7, 8)
    )
    return f"invoke(lambda _f: CASE {tries} ELSE printf('%.9g', _f) END, {value})"


FUNCTIONS: Functions = {
    "let": "invoke({1}, {0})",
    "unpivot": lambda *cells: (
        f"unnest(range({len(cells)})) AS position, unnest([{', '.join(cells)}]) AS cell"
    ),
    "full_match": "regexp_full_match({0}, {1})",
    "replace_first": "regexp_replace({0}, {1}, {2})",
    "replace_all": "regexp_replace({0}, {1}, {2}, 'g')",
    "startswith": "starts_with({0}, {1})",
    "rpad": "rpad({0}, CAST({1} AS INTEGER), {2})",
    "byte_length": "strlen({0})",
    "utf8_bytes": "encode({0})",
    # NULL if any part is, as in standard SQL. DuckDB's own concat passes over NULL.
    "concat": lambda *texts: f"({' || '.join(texts)})",
    "concat_present": lambda *texts: texts[0] if len(texts) == 1 else f"concat({', '.join(texts)})",
    "split_on": "string_split({0}, {1})",
    "element": "list_extract({0}, {1})",
    "field": "struct_extract({0}, {1})",
    "transform": "list_transform({0}, {1})",
    "join_list": "coalesce(list_aggregate({0}, 'string_agg', {1}), '')",
    "json_string": "CAST(to_json({0}) AS VARCHAR)",
    "sorted_json": "CAST(try(json_normalize({0})) AS VARCHAR)",
    "float_text": _float_text,
    "for_summing": "{0}",
    "fail": "error({0})",
    "is_finite": "isfinite({0})",
    "quotient": "({0} // {1})",
    "try_subtract": "try({0} - {1})",
    "try_divide": "({0} / {1})",
    "try_multiply": "try({0} * {1})",
    "microseconds": "epoch_us({0})",
    "from_microseconds": "make_timestamp({0})",
    "composed": "nfc_normalize({0})",
    "utc": "make_timestamp(epoch_us({0}))",
    "local_to_utc": "make_timestamp(epoch_us(timezone({1}, {0})))",
    "row_id": "row_number() OVER ()",
    "hash_fixed": "hash({all})",
    # DuckDB hashes text eight bytes at a time and carries a change only towards higher bits, so
    # changes to the 8th and 16th bytes cancel once in 256. At one of these four alignments any
    # byte is among the lowest two, and together they spread it over more than 64 bits.
    "hash_text": "hash({0}, concat('..', {0}), concat('....', {0}), concat('......', {0}))",
}
