"""Settings as people write them, turned into the types that the models hold.

The models are plain dataclasses so that `tieout diff` need not import pydantic. A field marked
`Parsed` goes through the same function whether it comes from a flag, from Python or from YAML.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import date
from typing import Annotated, Any, ClassVar, Self

from tieout.errors import TieoutError, suggestion

JsonSchema = dict[str, Any]
TEXT: JsonSchema = {"type": "string"}
SCALAR: JsonSchema = {"type": ["string", "number"]}


@dataclass(frozen=True, eq=False)
class Parsed:
    """Marks a field whose value goes through `parse`, which raises ValueError on a mistake."""

    parse: Callable[[Any], Any]
    schema: JsonSchema

    def __get_pydantic_core_schema__(self, _source: object, _handler: object) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_plain_validator_function(self.parse)

    def __get_pydantic_json_schema__(self, _schema: object, _handler: object) -> JsonSchema:
        return dict(self.schema)


@dataclass(frozen=True, eq=False)
class Shorthand:
    """Marks a model that may be given as just the value of one of its settings."""

    setting: str
    schema: JsonSchema

    def __get_pydantic_core_schema__(self, source: object, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_before_validator_function(
            lambda given: given if isinstance(given, dict) else {self.setting: given},
            handler(source),
        )

    def __get_pydantic_json_schema__(self, schema: object, handler: Any) -> JsonSchema:
        return {"anyOf": [dict(self.schema), handler(schema)]}


@dataclass(frozen=True, eq=False)
class ChosenBy:
    """Marks a union of models, of which one setting says which is meant."""

    setting: str

    def __get_pydantic_core_schema__(self, source: object, handler: Any) -> Any:
        from pydantic import Discriminator

        return handler(Annotated[source, Discriminator(self.setting)])


@dataclass(frozen=True, kw_only=True)
class Model:
    __pydantic_config__: ClassVar[dict[str, Any]] = {
        "extra": "forbid",
        "use_attribute_docstrings": True,
        "alias_generator": lambda name: name.rstrip("_"),
    }

    def mistakes(self) -> Iterator[tuple[str, str]]:
        """What is wrong with the settings taken together: where, as a/b, and what."""
        return iter(())

    @classmethod
    def of(cls, **settings: object) -> Self:
        """Build from flags or Python arguments. None leaves a setting at its default."""
        types = {field.name: field.type for field in fields(cls)}
        values: dict[str, Any] = {}
        for name, value in settings.items():
            if name not in types:
                raise TieoutError(f"There is no setting '{name}'. {suggestion(name, types)}")
            if value is None:
                continue
            try:
                for parsed in getattr(types[name], "__metadata__", ()):
                    value = parsed.parse(value)
            except ValueError as mistake:
                raise TieoutError(f"{name.rstrip('_')}: {mistake}") from None
            values[name] = value
        return cls(**values)


def walk(value: object, place: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], object]]:
    """A model and everything in it."""
    yield place, value
    if isinstance(value, Model):
        value = {each.name.rstrip("_"): getattr(value, each.name) for each in fields(value)}
    if isinstance(value, (Mapping, list)):
        for name, each in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from walk(each, (*place, str(name)))


def text(value: object) -> str:
    # YAML reads a column called 2024 as a number.
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        raise ValueError(f"expected text, not {value!r}")
    return str(value)


def names(value: object) -> tuple[str, ...]:
    if isinstance(value, Iterable) and not isinstance(value, (str, Mapping)):
        return tuple(text(each) for each in value)
    return (text(value),)


def day(value: date | str, what: str) -> date:
    try:
        return date.fromisoformat(value if isinstance(value, str) else value.isoformat()[:10])
    except ValueError:
        raise TieoutError(f"{what} must be a date like 2026-05-31, not '{value}'.") from None


def choice(*options: str) -> Parsed:
    def parse(value: object) -> str:
        if (given := str(value).lower()) not in options:
            raise ValueError(f"'{value}' is not known. {suggestion(given, options)}")
        return given

    return Parsed(parse, {"enum": list(options)})


def by_name(values: Parsed) -> Parsed:
    def parse(mapping: object) -> dict[str, Any]:
        if not isinstance(mapping, Mapping):
            raise ValueError(f"expected names, each with a value, not {mapping!r}")
        return {text(name): values.parse(value) for name, value in mapping.items()}

    return Parsed(parse, {"type": "object", "additionalProperties": values.schema})


def _whole_number(value: object) -> int:
    if not (digits := str(value)).isascii() or not digits.isdigit():
        raise ValueError(f"expected a whole number, not {value!r}")
    return int(digits)


def _yes_or_no(value: object) -> bool:
    if (word := str(value).lower()) not in ("true", "yes", "false", "no"):
        raise ValueError(f"expected yes or no, not {value!r}")
    return word in ("true", "yes")


NAME = Parsed(text, TEXT)
WHOLE_NUMBER = Parsed(_whole_number, {"type": "integer", "minimum": 0})
YES_OR_NO = Parsed(_yes_or_no, {"type": "boolean"})
NAMES = Parsed(names, {"anyOf": [TEXT, {"type": "array", "items": SCALAR}]})
Names = Annotated[tuple[str, ...], NAMES]
Count = Annotated[int, WHOLE_NUMBER]
