"""How far each cluster has come in the steps of a release, as the policy's status records it."""

from dataclasses import dataclass
from enum import StrEnum

from marshmallow import fields

from kubeferry.apis.model import ListOf, Model, Nested, declare, integer, one_of


class Step(StrEnum):
    """In the order in which a cluster takes them."""

    PREFLIGHT = "Preflight"
    PREPARE = "Prepare"
    HOOKS = "Hooks"
    APPLY = "Apply"
    POST_HOOKS = "PostHooks"
    VERIFY = "Verify"
    PRUNE = "Prune"
    DONE = "Done"

    def is_before(self, other: "Step") -> bool:
        return _ORDER[self] < _ORDER[other]


_ORDER: dict[str, int] = {step: number for number, step in enumerate(Step)}


class Operation(StrEnum):
    """Decides which of a chart's hooks run."""

    INSTALL = "Install"
    UPGRADE = "Upgrade"
    ROLLBACK = "Rollback"
    DELETE = "Delete"


@dataclass(frozen=True, kw_only=True)
class HookRun(Model):
    id: str = declare(fields.String(), "Its Jobs and Pods have this in an annotation.")
    operation: str = declare(one_of(*map(str, Operation)), "The kind of hooks that it runs.")
    manifests: str = declare(fields.String(), "A digest of the manifests that have the hooks.")
    done: int = declare(integer(), "How many groups of hooks have succeeded.", 0)
    started: bool = declare(fields.Boolean(), "The next hook has been created.", False)
    attempt: int = declare(integer(), "How often the next hook has been retried.", 0)
    request: str = declare(fields.String(), "A digest of the last retry that was seen.", "")
    adopts: bool | None = declare(
        fields.Boolean(), "A Job that is there already with the same content counts as run.", None
    )
    number: int | None = declare(integer(), "Counts the runs of hooks on the cluster.", None)
    installs: tuple[str, ...] = declare(
        ListOf(fields.String()), "The target namespaces that get the install hooks.", ()
    )
    also_installs: bool | None = declare(
        fields.Boolean(), "It is an upgrade that also runs install hooks.", None
    )


@dataclass(frozen=True, kw_only=True)
class Progress(Model):
    name: str = declare(fields.String(), "The cluster.")
    cluster_id: str = declare(
        fields.String(data_key="clusterID"), "The start of the cluster's ID.", ""
    )
    content: str = declare(fields.String(), "A digest of what it is to run.", "")
    step: str = declare(one_of(*map(str, Step)), "The step that it is at.")
    wave: int | None = declare(fields.Integer(), "During Apply: the wave that it is at.", None)
    manifests: str = declare(
        fields.String(), "A digest of the last manifests that passed Preflight there.", ""
    )
    installed: bool = declare(fields.Boolean(), "The next release there is an upgrade.", False)
    revision: int | None = declare(integer(), "The last revision that was applied in full.", None)
    missed: tuple[int, ...] = declare(
        ListOf(integer()), "The Complete revisions that it has never had.", ()
    )
    hooks: HookRun | None = declare(Nested(HookRun), "Its latest run of hooks.", None)
    by_namespace: bool | None = declare(
        fields.Boolean(), "Hooks are tracked for each target namespace.", None
    )
    namespaces: tuple[str, ...] = declare(
        ListOf(fields.String()), "The target namespaces that have had the install hooks.", ()
    )

    def has_reached(self, step: Step) -> bool:
        return not Step(self.step).is_before(step)

    @property
    def is_deleting(self) -> bool:
        return self.hooks is not None and self.hooks.operation == Operation.DELETE
