"""What a user's SQL does with a column, which decides how a cell of text is given to it."""

import re
from collections.abc import Callable

from sqlglot import exp

from tieout.errors import TieoutError
from tieout.sql import Sql

_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg, exp.Abs, exp.Round)
ORDERING = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
EQUALITY = (exp.EQ, exp.NEQ, exp.In)
_SUMMING = (
    exp.Sum,
    exp.Avg,
    exp.Stddev,
    exp.StddevPop,
    exp.StddevSamp,
    exp.Variance,
    exp.VariancePop,
)
_READING_TEXT = tuple(
    getattr(exp, name)
    for names in (
        "Is Count Like ILike SimilarTo Glob TryCast DPipe Concat ConcatWs GroupConcat MD5",
        "Substring Left Right Length Lower Upper Trim Pad Replace Split SplitPart StrToTime",
        "StartsWith EndsWith Contains StrPosition",
        "RegexpLike RegexpFullMatch RegexpExtract RegexpReplace",
    )
    for name in names.split()
)


def reads_as_text(node: Sql) -> bool:
    parent = node.parent
    if isinstance(parent, exp.Nullif):
        return isinstance(parent.expression, exp.Literal) and parent.expression.is_string
    is_text_cast = isinstance(parent, exp.Cast) and parent.is_type(*exp.DataType.TEXT_TYPES)
    return is_text_cast or (
        isinstance(parent, _READING_TEXT) and node.arg_key in ("this", "expression", "expressions")
    )


def user_of(node: Sql) -> Sql | None:
    """What does something with a value, past whatever merely hands it on."""
    while (
        isinstance(node.parent, (exp.Paren, exp.Coalesce, exp.Distinct, exp.Case))
        or node.arg_key == "true"
    ):
        assert node.parent is not None
        node = node.parent
    return node.parent


def wants_number(node: Sql) -> bool:
    user = user_of(node)
    is_ordered = isinstance(user, ORDERING) and any(
        each.is_number for each in user.iter_expressions()
    )
    return is_ordered or isinstance(user, (*ARITHMETIC, *_SUMMING))


def with_number_literals(
    tree: Sql, is_number: Callable[[Sql], bool], skip: set[int] | None = None
) -> None:
    """Parameters arrive as text. An engine would round '1.5' to compare it with whole numbers."""
    for text in [each for each in tree.find_all(exp.Literal) if each.is_string]:
        parent = text.parent
        if parent is None or id(parent) in (skip or ()):
            continue
        is_compared = isinstance(parent, (*ORDERING, *EQUALITY))
        numbers = [each for each in parent.iter_expressions() if is_compared and is_number(each)]
        if _PLAIN_NUMBER.fullmatch(text.this):
            is_computed = is_compared and any(
                isinstance(each, (*ARITHMETIC, *_SUMMING)) for each in parent.iter_expressions()
            )
            if numbers or is_computed or isinstance(parent, ARITHMETIC):
                text.replace(exp.Paren(this=exp.Literal.number(text.this)))
        elif numbers and isinstance(parent, EQUALITY) and text.this.lstrip("+").isdigit():
            raise TieoutError(
                f"'{text.this}' is a code, but it is compared with numbers. Write it as a number, "
                "or read the column as text."
            )


def literals_beside(node: Sql) -> list[str] | None:
    assert node.parent is not None
    others = [each for each in node.parent.iter_expressions() if each is not node]
    if not all(isinstance(each, (exp.Literal, exp.Boolean)) or each.is_number for each in others):
        return None
    return [each.this if each.is_string else each.sql().lower() for each in others]
