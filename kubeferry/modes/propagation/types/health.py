"""The `health` field of a propagation."""

from dataclasses import dataclass

from marshmallow import ValidationError, fields, validate

from kubeferry.apis.model import ListOf, Model, Nested, declare, text
from kubeferry.apis.selectors import TypeName


def _expression() -> fields.String:
    return fields.String(validate=validate.Length(min=1, max=4096))


@dataclass(frozen=True, kw_only=True)
class RuleTarget(TypeName):
    kind: str = declare(
        text("[A-Za-z][-A-Za-z0-9]*", "a kind"), "Unset: every kind of the API group.", ""
    )

    def __post_init__(self) -> None:
        if not (self.group or self.kind):
            message = "is required unless apiVersion has a group, as in example.com/v1"
            raise ValidationError({"kind": [message]})

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


@dataclass(frozen=True, kw_only=True)
class CustomHealth(RuleTarget):
    in_progress: str = declare(_expression(), "CEL, tried first. True: Progressing.", "")
    failed: str = declare(_expression(), "CEL, tried next. True: Degraded.", "")
    current: str = declare(_expression(), "CEL, tried last. True: Healthy. False: Progressing.")

    @property
    def expressions(self) -> dict[str, str]:
        """Those that are set, by field name, in the order in which they are tried."""
        given = {"inProgress": self.in_progress, "failed": self.failed, "current": self.current}
        return {name: expression for name, expression in given.items() if expression}


@dataclass(frozen=True, kw_only=True)
class HealthSpec(Model):
    enabled: bool = declare(fields.Boolean(), "Whether the copies' status is followed.", True)
    strict: bool = declare(fields.Boolean(), "Whether Unchecked copies block a gate too.", False)
    rules_: tuple[CustomHealth, ...] = declare(
        ListOf(Nested(CustomHealth), most=50), "Rules that replace the hub's and built-in ones.", ()
    )
