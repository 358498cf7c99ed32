"""Generates the CustomResourceDefinitions from the schemas."""

from collections.abc import Iterable
from typing import Any

from marshmallow import fields, validate

from kubeferry.apis.kinds import Kind
from kubeferry.apis.model import CountOrPercent, Model, Nested, Quantity, schema_of
from kubeferry.core.keys import CRDS, Object, ResourceType

_READY = '.status.conditions[?(@.type=="Ready")]'
_SCALARS = {
    fields.String: "string",
    fields.Integer: "integer",
    fields.Float: "number",
    fields.Boolean: "boolean",
}


def crd(kind: Kind) -> Object:
    """Returns the CRD of one of kubeferry's own kinds."""
    texts = (("Ready", f"{_READY}.status"), ("Reason", f"{_READY}.reason"), *kind.columns)
    more: list[Object] = [
        {"name": "Suspended", "type": "boolean", "jsonPath": ".spec.suspend"},
        {"name": "Message", "type": "string", "jsonPath": f"{_READY}.message", "priority": 1},
    ]
    made = definition(ResourceType(kind.gvr, kind.name, kind.namespaced), _root(kind), texts, more)
    made["spec"]["names"]["categories"] = ["kubeferry"]
    return made


def definition(
    served: ResourceType,
    schema: Object,
    text_columns: Iterable[tuple[str, str]],
    other_columns: Iterable[Object] = (),
) -> Object:
    """Returns a CRD with one version, a status subresource and these printer columns."""
    version = {
        "name": served.gvr.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            *({"name": name, "type": "string", "jsonPath": path} for name, path in text_columns),
            *other_columns,
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    names = {"kind": served.kind, "plural": served.gvr.resource, "singular": served.kind.lower()}
    return {
        "apiVersion": CRDS.api_version,
        "kind": "CustomResourceDefinition",
        "metadata": {"name": served.gvr.type},
        "spec": {
            "group": served.gvr.group,
            "scope": "Namespaced" if served.namespaced else "Cluster",
            "names": names | ({"shortNames": list(served.aliases)} if served.aliases else {}),
            "versions": [version],
        },
    }


def _root(kind: Kind) -> Object:
    root: Object = {
        "type": "object",
        "description": kind.doc,
        "required": ["spec"],
        "properties": {
            "spec": object_schema(kind.spec) | {"description": "What is asked for."},
            "status": object_schema(kind.status) | {"description": "What kubeferry last saw."},
        },
    }
    if name := kind.reserved_name:
        root["x-kubernetes-validations"] = [
            {"rule": f"self.metadata.name != '{name}'", "message": f"the name {name} is reserved"}
        ]
    return root


def object_schema(model: type[Model]) -> Object:
    declared = {field.data_key: field for field in schema_of(model).fields.values()}
    schema: Object = {
        "type": "object",
        "properties": {name: _property(field) for name, field in declared.items()},
    }
    if required := [name for name, field in declared.items() if field.required]:
        schema["required"] = required
    for rule in model.rules:
        for keyword, entries in rule.openapi.items():
            schema.setdefault(keyword, []).extend(entries)
    return schema


def _property(field: fields.Field[Any]) -> Object:
    schema = _type(field) | {"description": field.metadata["doc"]}
    default = field.metadata["default"]
    if isinstance(default, str | int) and default != "":
        schema["default"] = default
    return schema


def _type(field: fields.Field[Any]) -> Object:
    schema: Object
    match field:
        case Nested():
            schema = object_schema(field.model)
        case fields.List():
            schema = {"type": "array", "items": _type(field.inner)}
        case fields.Dict(value_field=fields.Field() as values):
            schema = {"type": "object", "additionalProperties": _type(values)}
        case fields.Dict():
            schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        case CountOrPercent():
            limits = {"minimum": field.least, "pattern": field.pattern}
            schema = {"x-kubernetes-int-or-string": True, **limits}
        case Quantity():
            schema = {"x-kubernetes-int-or-string": True}
        case fields.Raw():
            schema = {"nullable": True, "x-kubernetes-preserve-unknown-fields": True}
        case _:
            schema = {"type": _SCALARS[type(field)]}
    for validator in field.validators:
        schema |= _constraint(validator, "Items" if schema.get("type") == "array" else "Length")
    return schema


def _constraint(validator: object, unit: str) -> Object:
    match validator:
        case validate.OneOf():
            return {"enum": list(validator.choices)}
        case validate.Regexp():
            return {"pattern": validator.regex.pattern}
        case validate.Range():
            return {"minimum": validator.min}
        case validate.Length():
            bounds = {f"min{unit}": validator.min, f"max{unit}": validator.max}
            return {keyword: bound for keyword, bound in bounds.items() if bound}
    raise TypeError(f"{validator!r} has no OpenAPI form")
