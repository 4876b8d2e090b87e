"""The JSON Schema of a project file, made from the models."""

from typing import Any

from pydantic import TypeAdapter

from tieout.project.load import KINDS
from tieout.project.validation import adapter
from tieout.spec.connections import ConnectionSpec
from tieout.spec.datasets import DatasetSpec
from tieout.spec.fields import Model
from tieout.spec.groups import Accumulate, Agree
from tieout.spec.hub import HubSpec
from tieout.spec.loads import LoadSpec
from tieout.spec.schemas import TableOverride


def json_schema() -> dict[str, Any]:
    models: dict[str, type[Model]] = {
        "hub": HubSpec,
        "connection": ConnectionSpec,
        "dataset": DatasetSpec,
        "load": LoadSpec,
        **KINDS,
    }
    references, schema = TypeAdapter.json_schemas(
        [(name, "validation", adapter(each)) for name, each in models.items()]
    )
    definitions = schema["$defs"]
    for definition in definitions.values():
        for setting in definition.get("properties", {}).values():
            setting.pop("title", None)
            setting.pop("default", None)
    # pydantic reads only a class's own docstrings.
    for model in (*models.values(), TableOverride, Accumulate, Agree):
        own = definitions[model.__name__]["properties"]
        for base in model.__mro__[1 : model.__mro__.index(Model)]:
            for name, inherited in adapter(base).json_schema()["properties"].items():
                if "description" in inherited:
                    own[name].setdefault("description", inherited["description"])
    for_all = {
        name: each
        for name, each in definitions["RowsSpec"]["properties"].items()
        if name not in ("source", "target")
    }
    for kind, model in KINDS.items():
        definition = definitions[model.__name__]
        definition["properties"] = {"kind": {"const": kind}, **definition["properties"]}
        named = (
            ["source", "target"] if kind in ("rows", "schema", "match") else definition["required"]
        )
        definition["required"] = ["kind", *named]

    def each_is(value: object) -> dict[str, Any]:
        return {"type": "object", "additionalProperties": value}

    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Tieout project",
        **each_is(False),
        "anyOf": [{"required": ["checks"]}, {"required": ["loads"]}],
        "patternProperties": {"^x-": {}},
        "properties": {
            "hub": {"anyOf": [{"type": "string"}, references["hub", "validation"]]},
            "engine": {"type": "string"},
            "params": each_is({"type": ["string", "number", "boolean"]}),
            "defaults": {**each_is(False), "properties": for_all},
            "connections": each_is(
                {"anyOf": [{"type": "string"}, references["connection", "validation"]]}
            ),
            "datasets": each_is(
                {"anyOf": [{"type": "string"}, references["dataset", "validation"]]}
            ),
            "checks": each_is({"oneOf": [references[kind, "validation"] for kind in KINDS]}),
            "loads": each_is(references["load", "validation"]),
        },
        "$defs": definitions,
    }
