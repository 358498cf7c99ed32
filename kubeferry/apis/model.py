"""Frozen dataclasses that carry their marshmallow fields.

A field is declared once. Its parser, its default, its place in a CRD and its help text all come
from that declaration, so they cannot disagree.
"""

import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, ClassVar, Self

from marshmallow import EXCLUDE, Schema, ValidationError, fields, post_load, validate

from kubeferry.core.errors import BadInput

_schemas: dict[type, Schema] = {}


@dataclasses.dataclass(frozen=True)
class Rule:
    """A constraint across fields. `is_met` checks it here, and `openapi` puts it in the CRD."""

    message: str
    openapi: dict[str, Any]
    is_met: Callable[[Mapping[str, Any]], bool]


def _cel_rule(message: str, cel: str, is_met: Callable[[Mapping[str, Any]], bool]) -> Rule:
    return Rule(message, {"x-kubernetes-validations": [{"rule": cel, "message": message}]}, is_met)


def _has(field: str) -> str:
    # `namespace` is a reserved word in CEL.
    return f"has(self.{'__namespace__' if field == 'namespace' else field})"


def _count(names: tuple[str, ...]) -> str:
    return " + ".join(f"({_has(name)} ? 1 : 0)" for name in names)


def _listed(names: tuple[str, ...], word: str = "and") -> str:
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if names[1:] else names[0]


def at_most_one(*names: str) -> Rule:
    return _cel_rule(
        f"set at most one of {_listed(names)}",
        f"!({' && '.join(map(_has, names))})" if len(names) == 2 else f"{_count(names)} <= 1",
        lambda data: sum(name in data for name in names) <= 1,
    )


def needs_one_of(field: str, *others: str) -> Rule:
    return _cel_rule(
        f"{field} needs {_listed(others, 'or')}",
        " || ".join([f"!{_has(field)}", *map(_has, others)]),
        lambda data: field not in data or any(name in data for name in others),
    )


def at_least_one(first: str, second: str) -> Rule:
    return _cel_rule(
        f"set at least one of {first} and {second}",
        f"{_has(first)} || {_has(second)}",
        lambda data: first in data or second in data,
    )


def exactly_one(*names: str) -> Rule:
    return _cel_rule(
        f"set exactly one of {_listed(names)}",
        " != ".join(map(_has, names)) if len(names) == 2 else f"{_count(names)} == 1",
        lambda data: sum(name in data for name in names) == 1,
    )


def required_if(field: str, selector: str, values: tuple[str, ...]) -> Rule:
    # This uses plain OpenAPI, because a CEL rule cannot refer to an untyped field.
    exempt = {"not": {"properties": {selector: {"enum": list(values)}}}}
    return Rule(
        f"{field} is required when {selector} is {' or '.join(values)}",
        {"allOf": [{"anyOf": [{"required": [field]}, exempt]}]},
        lambda data: field in data or data.get(selector) not in values,
    )


def immutable(field: str) -> Rule:
    """Only the API server can enforce this rule, because it has the old value."""
    new, old = f"self.{field}", f"oldSelf.{field}"
    return _cel_rule(
        f"{field} cannot be changed; delete this object and create another",
        f"has({new}) == has({old}) && (!has({new}) || {new} == {old})",
        lambda _: True,
    )


def unique_names(field: str) -> Rule:
    """The items of the list `field` must differ in their `name`."""

    def is_met(data: Mapping[str, Any]) -> bool:
        names = [each["name"] for each in data.get(field, ())]
        return len(names) == len(set(names))

    items = f"self.{field}"
    cel = f"!has({items}) || {items}.all(a, {items}.exists_one(b, a.name == b.name))"
    return _cel_rule(f"each of the {field} needs a name of its own", cel, is_met)


class Model:
    """The base of every dataclass whose fields are made with `declare`."""

    rules: ClassVar[tuple[Rule, ...]] = ()
    #: Unknown fields are ignored, because a later release may have written the stored object.
    unknown: ClassVar[Any] = EXCLUDE

    @classmethod
    def load(cls, data: object, where: str = "") -> Self:
        """Parses and validates `data`. Errors name each field by its path, starting at `where`."""
        try:
            loaded: Self = schema_of(cls).load(data)  # type: ignore[arg-type]
        except ValidationError as error:
            raise BadInput("; ".join(cls.explain(error.messages, where))) from None
        return loaded

    @classmethod
    def from_status(cls, data: Mapping[str, Any]) -> Self:
        """Like `load`, but many times faster. It relies on the API server's validation."""
        values = {}
        for name, wire_name, field, is_plain in _layout(schema_of(cls)):
            if (value := data.get(wire_name)) is not None:
                values[name] = value if is_plain else _from_status(field, value)
        return cls(**values)

    def dump(self) -> dict[str, Any]:
        """Returns the fields as they are stored, without those that are empty.

        0 and False are kept, because the API server would replace a missing field with its default.
        """
        return _dump(type(self), self)

    @classmethod
    def explain(cls, messages: object, path: str) -> Iterator[str]:
        """Flattens marshmallow's nested errors into `path: message` lines."""
        if isinstance(messages, dict):
            for name, inner in messages.items():
                step = f"[{name}]" if isinstance(name, int) else f".{name}"
                yield from cls.explain(inner, path if name == "_schema" else path + step)
        elif isinstance(messages, list):
            for message in messages:
                yield f"{path.lstrip('.')}: {str(message).rstrip('.')}".removeprefix(": ")

    @staticmethod
    def wire_name(name: str) -> str:
        """Returns the name that users write for an attribute: its camelCase form."""
        return re.sub(r"_(.?)", lambda match: match[1].upper(), name)


@cache
def _layout(schema: Schema) -> list[tuple[str, str, fields.Field[Any], bool]]:
    """Returns each field with its attribute, its stored name, and whether it is a plain scalar."""
    plain = (fields.String, fields.Integer, fields.Boolean)
    return [
        (name, field.data_key or name, field, type(field) in plain)
        for name, field in schema.fields.items()
    ]


def _from_status(field: fields.Field[Any], value: Any) -> Any:
    if isinstance(field, Nested):
        return field.model.from_status(value)
    if isinstance(field, ListOf):
        return tuple(_from_status(field.inner, each) for each in value)
    return field.deserialize(value)


def _dump(model: type[Model], obj: object) -> dict[str, Any]:
    """Leaves plain fields out of marshmallow, because a large fleet's status has thousands."""
    stored = {}
    for name, wire_name, field, is_plain in _layout(schema_of(model)):
        value = getattr(obj, name)
        if value and not is_plain:
            value = _dump_field(field, value)
        if value or isinstance(value, int):
            stored[wire_name] = str(value) if isinstance(value, str) else value
    return stored


def _dump_field(field: fields.Field[Any], value: Any) -> Any:
    if isinstance(field, Nested):
        return _dump(field.model, value)
    if isinstance(field, ListOf):
        return [_dump_field(field.inner, each) for each in value]
    return _trimmed(field.serialize("value", {"value": value}))


def _trimmed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _trimmed(it) for name, it in value.items() if it or isinstance(it, int)}
    return [_trimmed(each) for each in value] if isinstance(value, list) else value


def declare(field: fields.Field[Any], doc: str, default: object = dataclasses.MISSING) -> Any:
    """Declares a field of a Model. A field without a default is required."""
    field.required = default is dataclasses.MISSING
    field.metadata = {**field.metadata, "doc": doc, "default": default}
    if field.required:
        return dataclasses.field(metadata={"field": field})
    if type(default).__hash__ is None:
        return dataclasses.field(default_factory=lambda: default, metadata={"field": field})
    return dataclasses.field(default=default, metadata={"field": field})


def schema_of(model: type[Model]) -> Schema:
    if model not in _schemas:
        _schemas[model] = _build_schema(model)
    return _schemas[model]


def _build_schema(model: type[Model]) -> Schema:
    declared = {}
    for attribute in dataclasses.fields(model):  # type: ignore[arg-type]
        field = declared[attribute.name] = attribute.metadata["field"]
        field.data_key = field.data_key or model.wire_name(attribute.name)

    class ModelSchema(Schema.from_dict(declared)):  # type: ignore[misc]
        @post_load(pass_original=True)
        def build(self, data: dict[str, Any], original: Mapping[str, Any], **_: Any) -> Model:
            if broken := [rule.message for rule in model.rules if not rule.is_met(original)]:
                raise ValidationError(broken)
            return model(**data)

    return ModelSchema(unknown=model.unknown)


class Nested(fields.Nested):
    def __init__(self, model: type[Model]) -> None:
        super().__init__(schema_of(model))
        self.model = model


class ListOf(fields.List[Any]):
    def __init__(self, inner: fields.Field[Any], least: int = 0, most: int | None = None) -> None:
        super().__init__(inner, validate=validate.Length(min=least, max=most))

    def _deserialize(self, *args: Any, **kwargs: Any) -> Any:
        return tuple(super()._deserialize(*args, **kwargs))


class Quantity(fields.String):
    """A quantity such as `500m`, `2Gi` or `10`. Integers are accepted too."""

    def __init__(self) -> None:
        pattern = r"^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$"
        super().__init__(validate=validate.Regexp(pattern, error="must be an amount such as 2Gi"))

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> str:
        return super()._deserialize(str(value) if type(value) is int else value, *args, **kwargs)


def text(pattern: str, expected: str, longest: int = 253) -> fields.String:
    """Returns a string field that must match `pattern`. `expected` describes that in errors."""
    return fields.String(
        validate=[
            validate.Regexp(f"^{pattern}$", error=f"must be {expected}"),
            validate.Length(max=longest),
        ]
    )


class CountOrPercent(fields.Field[int | str]):
    """A number, or a string such as `25%`."""

    def __init__(self, least: int = 1) -> None:
        super().__init__()
        self.least = least
        self.pattern = f"^({'' if least else '0|'}[1-9][0-9]?|100)%$"

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> int | str:
        if isinstance(value, str) and re.fullmatch(self.pattern, value):
            return value
        if type(value) is int and value >= self.least:
            return value
        number = "a positive number" if self.least else "a number"
        raise ValidationError(f"must be {number}, or a percentage from {self.least}% to 100%")

    @staticmethod
    def of(value: int | str, total: int) -> int:
        """Returns the count. A percentage is rounded down."""
        return total * int(value.removesuffix("%")) // 100 if isinstance(value, str) else value


def one_of(*choices: str) -> fields.String:
    return fields.String(validate=validate.OneOf(choices))


def integer(least: int = 0) -> fields.Integer:
    return fields.Integer(validate=validate.Range(min=least))
