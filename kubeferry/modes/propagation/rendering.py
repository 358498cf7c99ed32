"""Renders the copies of one source for one cluster."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from kubeferry.apis import marks
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.core import helm
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import HUB, NAMESPACES, Key, Object
from kubeferry.kinds import references
from kubeferry.kinds.rules import rules_for
from kubeferry.modes.propagation import configuration, namespaces, order, overrides, secrecy
from kubeferry.modes.propagation.contents import Contents
from kubeferry.modes.propagation.health import HealthRules
from kubeferry.modes.propagation.procedure import check_wave
from kubeferry.modes.propagation.sources import Origin, Source
from kubeferry.modes.propagation.types import PropagationSpec
from kubeferry.sdk.checks import Checks
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import FullCopy, Meanwhile, RenderError, Wait

_INVALID_POLICY = Wait("the copy is not changed while its policy is invalid", Meanwhile.CREATE)


class Renderer:
    def __init__(
        self, checks: Checks, spec: PropagationSpec, health: HealthRules, is_frozen: bool
    ) -> None:
        """With `is_frozen`, missing copies are created, but existing copies are not changed."""
        self._policy = checks.policy
        self._keyed_digest = checks.context.keyed_digest
        self._spec = spec
        self._health = health
        self._is_frozen = is_frozen
        self._hides_manifests = secrecy.hides_manifests(spec)
        self.can_adopt = (
            not self._policy.key.namespace or checks.context.settings.allow_namespaced_adopt
        )
        if spec.conflict_policy == "Adopt" and not self.can_adopt:
            message = (
                "spec.conflictPolicy: a namespaced policy may adopt only if "
                "KUBEFERRY_ALLOW_NAMESPACED_ADOPT is set"
            )
            checks.add_problem("AdoptNotAllowed", message)
        where = "" if self.can_adopt else " in a ClusterPropagation"
        self.adoption_advice = f"remove it, or set conflictPolicy: Adopt{where}"

    def copies(
        self, source: Source, contents: Contents, cluster: Cluster, read: Read
    ) -> Iterator[FullCopy | RenderError]:
        wanted = contents.target_namespaces
        for target in self.targets(source.key, contents, cluster.name, read):
            copy = self._copy(source, contents, contents.view_of(cluster), target, read)
            if wanted and target.namespace and isinstance(copy, FullCopy):
                copy = replace(copy, adopt=False, makes_namespace=wanted.selector is None)
            yield copy

    def targets(self, key: Key, contents: Contents, cluster: str, read: Read) -> list[Key]:
        wanted = contents.target_namespaces
        if wanted is None or not key.namespace:
            return [key.on(cluster)]
        return [Key(cluster, key.gvr, it, key.name) for it in namespaces.on(cluster, wanted, read)]

    def _copy(
        self, source: Source, contents: Contents, cluster: Cluster, target: Key, read: Read
    ) -> FullCopy | RenderError:
        spec, rules = self._spec, rules_for(target)
        from_secret = secrecy.is_from_secret(source, self._hides_manifests)
        health = self._health.for_body(source.body, from_secret)
        try:
            body = overrides.overridden(
                source.body, contents.overrides, cluster, target.namespace or None, from_secret
            )
            is_overridden = body is not source.body and body != source.body
            configs: list[Key] = []
            if contents.restarts_on_config_change and not helm.release_events(body):
                rendered = partial(self._configuration, contents, cluster, target, read)
                body, configs = configuration.with_checksum(
                    source.key, body, rendered, self._keyed_digest
                )
        except BadInput as error:
            return RenderError(target, "OverrideFailed", str(error), health)
        try:
            check_wave(source.body)
        except BadInput as error:
            return RenderError(target, "InvalidWave", str(error), health)
        wait = _INVALID_POLICY if self._is_frozen else None
        if _has_unknown_references(source.key, body, contents):
            wait = Wait("it waits for its dependencies to be looked up")
        if target.namespace != source.key.namespace:
            annotations = marks.annotations(body) | {marks.TARGET_NAMESPACE: target.namespace}
            body = body | {
                "metadata": body["metadata"]
                | {"namespace": target.namespace, "annotations": annotations}
            }
        entries = (each for each in spec.ignore_fields if each.target.matches(source.body))
        # Recreating deletes the copy, so a kind with data also needs deletionPolicy: Delete.
        is_deletable = not rules.holds_data or spec.deletion_policy == "Delete"
        copy = FullCopy(
            target,
            body,
            (*rules.retained_fields, *(path for each in entries for path in each.paths)),
            adopt=self.can_adopt and spec.conflict_policy == "Adopt",
            unless_derived=source.origin is Origin.SELECTED,
            recreate=spec.immutable_policy == "Recreate" and is_deletable,
            immutable_advice=_immutable_advice(target) if is_deletable else "",
            wait=wait,
            health=health,
            needs=partial(order.needs, self._policy, contents, target, body, read),
            restarts_for=tuple(replace(target, gvr=it.gvr, name=it.name) for it in configs),
            is_overridden=is_overridden,
            is_stored=source.origin is Origin.MANIFEST,
        )
        if target.gvr == NAMESPACES and source.origin is Origin.MANIFEST:
            # Use a list, because the plan would treat an object read by this key as the source.
            on_hub = read.list(Scope(HUB, NAMESPACES, name=target.name))
            return copy.with_pod_security_of(next(iter(on_hub), None))
        return copy

    def _configuration(
        self, contents: Contents, cluster: Cluster, user: Key, read: Read, key: Key
    ) -> Object | None:
        source = contents.source(key, read)
        if not isinstance(source, Source):
            return None
        from_secret = secrecy.is_from_secret(source, self._hides_manifests)
        return overrides.overridden(
            source.body, contents.overrides, cluster, user.namespace, from_secret
        )


def _has_unknown_references(key: Key, body: Object, contents: Contents) -> bool:
    """Whether the source was edited after its policy looked for dependencies."""
    if contents.followed is None or key.id in contents.stored:
        return False
    return any(each.id not in contents.followed for each in references.references(key, body))


def _immutable_advice(target: Key) -> str:
    remedy = "make it a Helm hook" if rules_for(target).runs_once else "undo that change"
    return f"{remedy}, give the object a new name, or set immutablePolicy: Recreate"
