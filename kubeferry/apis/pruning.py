"""The `pruning` fields of a policy, and the status fields that the prune guard uses."""

from dataclasses import dataclass, replace
from typing import Self

from marshmallow import fields

from kubeferry.apis.kinds import Spec
from kubeferry.apis.model import ListOf, Model, Nested, declare, integer
from kubeferry.apis.removals import ManifestRecord
from kubeferry.apis.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Pruning(Model):
    allow_empty: bool = declare(
        fields.Boolean(), "Lets an edit delete although a selector then matches nothing.", False
    )
    delay_seconds: int | None = declare(
        integer(),
        "Copies go only if still unwanted after this long. Unset: KUBEFERRY_PRUNE_DELAY_SECONDS.",
        None,
    )
    confirm_above: int | None = declare(
        integer(),
        "More than this many copies at once are held. Unset: KUBEFERRY_PRUNE_CONFIRM_ABOVE.",
        None,
    )

    def with_defaults(self, settings: Settings) -> Self:
        delay, limit = self.delay_seconds, self.confirm_above
        return replace(
            self,
            delay_seconds=settings.prune_delay_seconds if delay is None else delay,
            confirm_above=settings.prune_confirm_above if limit is None else limit,
        )


@dataclass(frozen=True, kw_only=True)
class PrunedSpec(Spec):
    pruning: Pruning = declare(
        Nested(Pruning),
        "Guards the copies that a change of policy, labels or placement leaves unwanted.",
        Pruning(),
    )


@dataclass(frozen=True, kw_only=True)
class Accepted(Model):
    selectors: tuple[str, ...] = declare(
        ListOf(fields.String()), "A digest of each selector that is known not to be a typo.", ()
    )
    manifests: ManifestRecord | None = declare(
        Nested(ManifestRecord), "The objects in spec.manifests, to notice a large removal.", None
    )


@dataclass(frozen=True, kw_only=True)
class PruneRequest(Model):
    value: str = declare(fields.String(), "The annotation's value.")
    confirmed: bool = declare(
        fields.Boolean(),
        "False: the policy or the held copies had changed, so it did nothing.",
        False,
    )
