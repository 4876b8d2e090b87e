"""Renders our trees, and users' SQL, so that they mean in Spark what they mean in DuckDB."""

from collections.abc import Collection
from typing import Any

from sqlglot import ErrorLevel, UnsupportedError, exp

from tieout.engines.render import generator_for
from tieout.engines.spark import patterns
from tieout.engines.spark.functions import FUNCTIONS, as_duckdb_spells, shortest
from tieout.errors import TieoutError
from tieout.spec.expressions import BY_USER
from tieout.sql import Sql, call, literal

_Type = exp.DataType.Type
_TYPES = {
    _Type.TIMESTAMP: "TIMESTAMP_NTZ",
    _Type.TIMESTAMPNTZ: "TIMESTAMP_NTZ",
    _Type.TIMESTAMPTZ: "TIMESTAMP_LTZ",
    _Type.TEXT: "STRING",
    _Type.VARCHAR: "STRING",
    _Type.INT128: "DECIMAL(38, 0)",
    _Type.UBIGINT: "DECIMAL(20, 0)",
}
_SAME_TYPES = {
    *exp.DataType.INTEGER_TYPES,
    _Type.DECIMAL,
    _Type.DOUBLE,
    _Type.FLOAT,
    _Type.BOOLEAN,
    _Type.DATE,
    _Type.VARBINARY,
}
# The functions of users' SQL that are known to mean the same. Any other is refused.
_ALIKE = frozenset(
    """And Or Case If Cast TryCast Coalesce Nullif Greatest Least Abs Round Floor Ceil Sign Pow Sqrt
    Length Left Right Substring Trim Replace Concat ConcatWs Pad Repeat Reverse StartsWith EndsWith
    Contains StrPosition SplitPart MD5 Year Quarter Month Day TimeToStr LastDay CurrentDate Count
    CountIf Sum Avg Min Max Median LogicalAnd LogicalOr RowNumber Rank DenseRank Lag Lead
    Exists Upper Lower RegexpLike RegexpFullMatch RegexpReplace RegexpExtract Extract
    TimestampTrunc DateTrunc""".split()  # noqa: SIM905
)
_PATTERNS = {
    "full_match",
    "regexp_matches",
    "regexp_extract",
    "regexp_extract_all",
    "replace_first",
    "replace_all",
}
_SPECIAL = {_Type.DOUBLE: "double", _Type.FLOAT: "float", _Type.TIMESTAMPTZ: "timestamp"}
_WHOLE = "('tinyint', 'smallint', 'int', 'bigint')"


def _needs_no_spelling(node: exp.Expr | None) -> bool:
    """Plainly text already. It then needs no lambda, in which Spark allows no subquery."""
    if isinstance(node, exp.Case):
        values = [node.args.get("default"), *(each.args["true"] for each in node.args["ifs"])]
        return all(map(_needs_no_spelling, values))
    if isinstance(node, exp.Anonymous):
        is_either = node.name == "coalesce" and all(map(_needs_no_spelling, node.expressions))
        return is_either or node.name in ("concat", "concat_ws", "concat_present", "left", "md5")
    return node is None or isinstance(node, (exp.Literal, exp.Null))


class _Generator(generator_for("spark", FUNCTIONS)):  # type: ignore[misc]
    special: Collection[str] = ()
    """The types at hand whose text is not DuckDB's."""

    def sql(self, node: Any, key: str | None = None, comment: bool = True) -> str:
        if key is None and isinstance(node, exp.Expr):
            if node.meta_get(BY_USER) and type(node).__name__ not in _ALIKE:
                name = (
                    node.name
                    if isinstance(node, exp.Anonymous)
                    else node.sql("duckdb").partition("(")[0]
                )
                raise UnsupportedError(f"{name.lower()}() is not known to mean the same there")
            if own := getattr(self, f"_as_{node.key}", None):
                return str(own(node))
        return str(super().sql(node, key, comment=False))

    def _as_anonymous(self, node: exp.Anonymous) -> str:
        if node.name not in _PATTERNS:
            return str(self.anonymous_sql(node))
        text, pattern, *more = node.expressions
        if not all(isinstance(each, exp.Literal) for each in (pattern, *more)):
            raise UnsupportedError("a pattern and its replacement must be written out")
        given = patterns.for_java(pattern.name)
        if node.name.startswith("replace"):
            both = patterns.replacing(pattern.name, more[0].name, once=node.name == "replace_first")
            return (
                f"regexp_replace({self.sql(text)}, "
                f"{', '.join(self.sql(literal(each)) for each in both)})"
            )
        if node.name.startswith("regexp_extract"):
            return f"{node.name}({self.sql(text)}, {self.sql(literal(given))}, {self.sql(more[0])})"
        given = patterns.whole(pattern.name) if node.name == "full_match" else given
        return f"regexp_like({self.sql(text)}, {self.sql(literal(given))})"

    def _as_lambda(self, node: exp.Lambda) -> str:
        return f"{self.sql(node.expressions[0])} -> {self.sql(node.this)}"

    def _as_datatype(self, node: exp.DataType) -> str:
        if node.this in _TYPES:
            return _TYPES[node.this]
        if node.this not in _SAME_TYPES:
            what = "nanoseconds" if node.this == _Type.TIMESTAMP_NS else node.sql("duckdb")
            raise UnsupportedError(f"it has no type for {what}")
        return str(self.datatype_sql(node))

    def _as_cast(self, node: exp.Cast) -> str:
        value, to = self.sql(node.this), self.sql(node.to)
        name = "try_cast" if isinstance(node, exp.TryCast) else "CAST"
        if to == "STRING" and self.special and not _needs_no_spelling(node.this):
            return (
                self._text_of(value)
                if isinstance(node.this, exp.Column)
                else f"transform(array({value}), _v -> {self._text_of('_v')})[0]"
            )
        if node.meta_get(BY_USER) and node.to.this in exp.DataType.INTEGER_TYPES:
            value = f"{name}({value} AS DECIMAL(38, 0))"  # Which rounds, where Spark would cut.
        return f"{name}({value} AS {to})"

    _as_trycast = _as_cast

    def _text_of(self, value: str) -> str:
        text = f"CAST({value} AS STRING)"
        bytes_spelt = f"regexp_replace(hex(CAST({text} AS BINARY)), '(..)', '\\\\\\\\x$1')"
        spellings = {
            "double": as_duckdb_spells(shortest(text, "DOUBLE", range(15, 17))),
            "float": as_duckdb_spells(shortest(text, "FLOAT", range(6, 9))),
            "timestamp": f"concat({text}, '+00')",
            "binary": bytes_spelt,
        }
        branches = " ".join(
            f"WHEN '{each}' THEN {spellings[each]}" for each in sorted(self.special)
        )
        return f"CASE typeof({value}) {branches} ELSE {text} END"

    def _as_div(self, node: exp.Div) -> str:
        left, right = (f"CAST({self.sql(each)} AS DOUBLE)" for each in (node.this, node.expression))
        return f"IF({right} = 0, {left} * double('inf'), {left} / {right})"

    def _as_intdiv(self, node: exp.IntDiv) -> str:
        left, right = self.sql(node.this), self.sql(node.expression)
        stop = "raise_error('On Spark, // takes only whole numbers')"
        return f"IF(typeof({left} + {right}) IN {_WHOLE}, ({left}) DIV nullif({right}, 0), {stop})"

    def _as_mod(self, node: exp.Mod) -> str:
        return f"try_mod({self.sql(node.this)}, {self.sql(node.expression)})"

    def _as_avg(self, node: exp.Avg) -> str:
        value = self.sql(node.this)
        if isinstance(node.parent, (exp.Window, exp.Filter)):
            return f"avg(CAST({value} AS DOUBLE))"
        return f"try_divide(CAST(sum({value}) AS DOUBLE), count({value}))"

    def _as_extract(self, node: exp.Extract) -> str:
        if node.name.lower() not in ("year", "quarter", "month", "day", "hour", "minute"):
            raise UnsupportedError(
                f"the {node.name.lower()} of a date is counted differently there"
            )
        return f"extract({node.name} FROM {self.sql(node.expression)})"

    def _as_datetrunc(self, node: exp.Expr) -> str:
        unit = self.sql(literal(node.args["unit"].name))
        return f"CAST(date_trunc({unit}, {self.sql(node.this)}) AS TIMESTAMP_NTZ)"

    _as_timestamptrunc = _as_datetrunc

    def _as_like(self, node: exp.Expr) -> str:
        """DuckDB has no escape character unless one is named."""
        if not isinstance(node.parent, exp.Escape):
            node = node.copy()
            node.set("expression", call("replace", node.expression, "\\", "\\\\"))
        return str(super().sql(node))

    _as_ilike = _as_like

    def _as_upper(self, node: exp.Expr) -> str:
        return self.sql(call(node.key, node.this))

    _as_lower = _as_upper

    def _as_regexplike(self, node: exp.Expr) -> str:
        if node.args.get("flag") or node.args.get("options"):
            raise UnsupportedError("a pattern's options must stand in the pattern, like (?i)")
        is_whole = node.args.get("full_match") or isinstance(node, exp.RegexpFullMatch)
        return self.sql(
            call("full_match" if is_whole else "regexp_matches", node.this, node.expression)
        )

    _as_regexpfullmatch = _as_regexplike

    def _as_regexpextract(self, node: exp.RegexpExtract) -> str:
        return self.sql(
            call("regexp_extract", node.this, node.expression, node.args.get("group") or 0)
        )

    def _as_regexpreplace(self, node: exp.RegexpReplace) -> str:
        options = node.args["modifiers"].name if node.args.get("modifiers") else ""
        if options not in ("", "g"):
            raise UnsupportedError("a pattern's options must stand in the pattern, like (?i)")
        name = "replace_all" if options else "replace_first"
        return self.sql(call(name, node.this, node.expression, node.args["replacement"]))


def render(tree: Sql, types: Collection[str]) -> str:
    """`types` are those of the columns that the query reads."""
    special = {each for each in ("double", "float", "timestamp", "binary") if each in types}
    for node in tree.find_all(exp.DataType, exp.Div, exp.Avg, exp.Pow, exp.Sqrt, exp.Median):
        special |= {_SPECIAL.get(node.this, "") if isinstance(node, exp.DataType) else "double"} - {
            ""
        }
    generator = _Generator(dialect="spark", unsupported_level=ErrorLevel.RAISE)
    generator.special = special
    try:
        return str(generator.generate(tree, copy=True))
    except UnsupportedError as error:
        raise TieoutError(f"This cannot run on Spark: {error}. Use --engine duckdb.") from None
