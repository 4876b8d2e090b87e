"""Builds a model from part of a document, and notes each mistake at its line."""

import dataclasses
from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import TypeAdapter, ValidationError

from tieout.errors import suggestion
from tieout.project.document import Document, Place
from tieout.spec.fields import Model, walk

_Built = TypeVar("_Built", bound=Model)
_MESSAGES = {
    "dataclass_type": "expected settings, each as name: value",
    "dict_type": "expected names, each with its settings",
    "model_attributes_type": "expected settings, each as name: value",
    "list_type": "expected a list",
    "bool_parsing": "expected true or false",
    "bool_type": "expected true or false",
}


_adapters: dict[type, TypeAdapter[Any]] = {}


def adapter(model: type[_Built]) -> TypeAdapter[_Built]:
    if model not in _adapters:
        _adapters[model] = TypeAdapter(model)
    return _adapters[model]


def settings_of(model: type[Model]) -> dict[str, Any]:
    """Each setting's type, by its name in the file."""
    return {each.name.rstrip("_"): each.type for each in dataclasses.fields(model)}


def build(model: type[_Built], data: object, place: Place, document: Document) -> _Built | None:
    """None if it cannot be built. What is wrong is left out where possible, to find more."""
    try:
        built = adapter(model).validate_python(data)
    except ValidationError as failure:
        wrong = set()
        for error in failure.errors():
            inner, message = _described(model, error)
            document.add_mistake((*place, *inner), message)
            wrong.add(inner if error["type"] == "unexpected_keyword_argument" else inner[:1])
        try:
            return adapter(model).validate_python(_without(data, wrong))
        except ValidationError:
            return None
    for inner, each in walk(built):
        if isinstance(each, Model):
            for where, message in each.mistakes():
                document.add_mistake((*place, *inner, *filter(None, where.split("/"))), message)
    return built


def _without(data: Any, places: set[Place]) -> Any:
    if not isinstance(data, dict):
        return data
    return {
        name: _without(value, {each[1:] for each in places if each[:1] == (name,)})
        for name, value in data.items()
        if (name,) not in places
    }


def _described(model: type[Model], error: Any) -> tuple[Place, str]:
    place, names = _followed(model, error["loc"])
    context = error.get("ctx", {})
    match error["type"]:
        case "unexpected_keyword_argument":
            return place, f"this is not a setting. {suggestion(place[-1], names)}"
        case "missing":
            return place, "this is missing"
        case "value_error":
            return place, str(context["error"])
        case "union_tag_not_found":
            return (*place, "type"), "this is missing"
        case "union_tag_invalid":
            tags = context["expected_tags"].replace("'", "").split(", ")
            return (
                *place,
                "type",
            ), f"'{context['tag']}' is not known. {suggestion(context['tag'], tags)}"
    return place, _MESSAGES.get(error["type"], error["msg"])


def _followed(model: type[Model], location: tuple[Any, ...]) -> tuple[Place, list[str]]:
    """A location as the file has it, and the settings that are valid at its end."""
    place: list[str] = []
    models, names, is_item = [model], [], False
    for step in location:
        if is_item:
            is_item = False
        elif len(models) > 1:  # pydantic names the member of a union that it chose.
            models = [each for each in models if step in get_args(settings_of(each)["type"])]
            continue
        elif models:
            settings = settings_of(models[0])
            names = list(settings)
            is_item = getattr(settings.get(step), "__origin__", None) in (dict, list)
            models = list(_models_in(settings.get(step)))
        place.append(str(step))
    return tuple(place), names


def _models_in(annotation: object) -> Iterator[type[Model]]:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
