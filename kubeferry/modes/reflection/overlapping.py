"""Resolves conflicts between Reflections to the same member. The older Reflection wins."""

from kubeferry.apis.policy import Policy
from kubeferry.modes.reflection.namespaces import Namespaces, is_namespace_name
from kubeferry.modes.reflection.types import ReflectionSpec
from kubeferry.sdk.context import Read
from kubeferry.sdk.full_syncer import FullSyncer


class OverlappingReflections:
    def __init__(self, syncer: FullSyncer, own: Namespaces) -> None:
        self._policy = syncer.policy
        self._own = own
        siblings = sorted(syncer.siblings(ReflectionSpec), key=lambda pair: pair[0].precedence)
        self.others = [
            (other, Namespaces(spec, syncer.context.hub_id))
            for other, spec in siblings
            if spec.cluster == own.spec.cluster
        ]

    def clash(self, namespace: str, read: Read) -> str:
        """Returns why this namespace cannot have its remote name, or "" if it can."""
        remote = self._own.remote(namespace)
        if self._own.all_map_to_one:
            return f"every namespace of {self._policy.ref} would map to {remote}"
        if not is_namespace_name(remote):
            return f"{remote} cannot be the name of a namespace"
        for other, theirs in self.others:
            for hub_namespace in (
                theirs.hub_namespaces(remote) if other.precedence < self._policy.precedence else ()
            ):
                if hub_namespace != namespace and theirs.selects(hub_namespace, read):
                    return f"{other.ref} maps namespace {hub_namespace} to {remote} already"
        return ""

    def contenders(self, namespace: str) -> set[str]:
        """Returns our namespaces whose remote name another Reflection would give to `namespace`."""
        taken = (theirs.remote(namespace) for _, theirs in self.others)
        return {
            hub_namespace for remote in taken for hub_namespace in self._own.hub_namespaces(remote)
        }

    def pod_policy(self, namespace: str, read: Read) -> Policy | None:
        """Returns the one Reflection that runs a namespace's Pods, so that no Pod runs twice."""
        mine = [] if self._policy.terminating else [(self._policy, self._own)]
        for policy, each in sorted(self.others + mine, key=lambda pair: pair[0].precedence):
            if each.spec.pods and each.selects(namespace, read):
                return policy
        return None
