"""What a plug-in registers: a mode with its kinds of policy, or the rules for one type."""

from collections.abc import Callable
from dataclasses import dataclass

from kubeferry.apis.health import CopyHealth
from kubeferry.apis.kinds import Kind
from kubeferry.apis.policy import POLICY_COLUMNS, PolicyStatus
from kubeferry.apis.pruning import PrunedSpec
from kubeferry.core.keys import GVR, Object
from kubeferry.sdk.syncer import Syncer


@dataclass(frozen=True)
class Mode:
    """One way to sync: its kinds of policy, and the syncer that interprets them."""

    kinds: tuple[Kind, ...]
    syncer: type[Syncer]


def policy_kind(
    name: str,
    *,
    group: str,
    spec: type[PrunedSpec],
    doc: str,
    version: str = "v1alpha1",
    plural: str = "",
    namespaced: bool = False,
) -> Kind:
    """Declares the kind of a plug-in's policies. Its CRD is generated from `spec`."""
    gvr = GVR.parse(f"{group}/{version}/{plural or name.lower() + 's'}")
    return Kind(name, doc, spec, PolicyStatus, namespaced, POLICY_COLUMNS, plugin_gvr=gvr)


@dataclass(frozen=True, kw_only=True)
class KindRules:
    """Rules for one type, which apply in every mode. The entry point's name is the type."""

    #: Dotted paths to fields that belong to their cluster, and are never copied.
    local_fields: tuple[str, ...] = ()
    #: JSON pointers to fields that are left to the member once the copy exists.
    retained_fields: tuple[str, ...] = ()
    #: Deleting such an object destroys data, so by default an unwanted copy is orphaned.
    holds_data: bool = False
    #: The dotted path to its Pod spec, for `images`, `env` and dependencies.
    pod_spec: str = ""
    #: Assesses a copy. It is not called while `status.observedGeneration` is out of date.
    health: Callable[[Object], CopyHealth] | None = None
    #: Given the copy that a Reflection would make, returns the one to make, or None for none.
    reflect: Callable[[Object], Object | None] | None = None
    #: A Reflection orphans an unwanted copy, instead of deleting it.
    orphan_reflected: bool = False
