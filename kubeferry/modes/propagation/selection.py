"""Which objects of the hub a policy's `resources` select."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kubeferry.apis import marks
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import GVR, HUB, NAMESPACES, Key, Object, ResourceType
from kubeferry.kinds.portable import portable
from kubeferry.modes.propagation.sources import Origin, Source, why_never_copied
from kubeferry.modes.propagation.types import PropagationSpec
from kubeferry.modes.propagation.types.sources import ClusterResource, Resource, Target
from kubeferry.sdk.checks import Checks
from kubeferry.sdk.context import HubRead, Read
from kubeferry.sdk.desired import NOT_FOUND, Skip

_RBAC = "rbac.authorization.k8s.io"


class Selection:
    def __init__(self, checks: Checks, spec: PropagationSpec) -> None:
        self._checks = checks
        self._entries: list[tuple[Scope, LabelSelector | None]] = []
        self.types: dict[GVR, ResourceType] = {}
        for number, resource in enumerate(spec.resources):
            self._select(f"spec.resources[{number}]", resource)
        self.scopes = [scope for scope, _ in self._entries]
        self.by_namespace = [scope for scope, selector in self._entries if selector]

    def find(self, key: Key, read: HubRead) -> tuple[Key, Object] | Skip:
        """Returns the hub's object, with its key in the selected version."""
        mismatches = []
        for scope, namespace_selector in self._entries:
            if not scope.covers(key):
                continue
            key = key.served_as(scope.gvr)
            source = read(key)
            if source is None:
                return NOT_FOUND
            if scope.selector and (mismatch := scope.selector.mismatch(marks.labels(source))):
                mismatches.append(f"the labelSelector {mismatch}")
            elif namespace_selector is None or _is_in(namespace_selector, key, read):
                return key, source
            elif namespace := read(Key(HUB, NAMESPACES, "", key.namespace)):
                mismatch = namespace_selector.mismatch(marks.labels(namespace))
                mismatches.append(f"the namespaceSelector {mismatch}")
        return Skip("NotSelected", "; ".join(dict.fromkeys(mismatches)) or "it is not selected")

    def source(self, key: Key, obj: Object) -> Source | Skip:
        is_named = any(scope.name and scope.covers(key) for scope in self.scopes)
        origin = Origin.NAMED if is_named else Origin.SELECTED
        return why_never_copied(key, obj) or Source(key, origin, portable(key, obj))

    def list(self, read: HubRead, is_wanted: Callable[[GVR], bool]) -> dict[Key, Object]:
        """Returns the selected objects of some types, except this hub's own copies."""
        found: dict[str, tuple[Key, Object]] = {}
        for scope, namespace_selector in self._entries:
            head = {"apiVersion": scope.gvr.api_version, "kind": self.types[scope.gvr].kind}
            for obj in read.list(scope, metadata_only=False) if is_wanted(scope.gvr) else ():
                key = Key.of(HUB, scope.gvr, obj)
                is_copy = marks.is_copy(obj, self._checks.context.hub_id)
                if not is_copy and _is_in(namespace_selector, key, read):
                    found.setdefault(key.id, (key, head | obj))
        return dict(found.values())

    def has_source_for(self, target: Target, read: Read) -> bool:
        for scope, namespace_selector in self._entries:
            if target.may_match(scope.gvr, self.types[scope.gvr].kind, scope.namespace, scope.name):
                narrowed = replace(
                    scope,
                    namespace=scope.namespace or target.namespace,
                    name=scope.name or target.name,
                )
                # A type that cannot be listed is reported elsewhere, so do not warn about it here.
                with suppress(KubeferryError):
                    if not _has_source(narrowed, namespace_selector, read):
                        continue
                return True
        return False

    def _select(self, field: str, resource: Resource) -> None:
        found = self._checks.look_up(field, resource.api_version, kind=resource.kind)
        if found is None:
            return
        namespace, namespace_selector = self._checks.policy.key.namespace, None
        if isinstance(resource, ClusterResource):
            namespace, namespace_selector = resource.namespace, resource.namespace_selector
        if objection := objection_to(self._checks, found, bool(namespace or namespace_selector)):
            self._checks.add_problem("KindNotAllowed", f"{field}: {found.kind} {objection}")
            return
        self.types[found.gvr] = found
        scope = Scope(HUB, found.gvr, namespace, resource.name, resource.label_selector)
        self._entries.append((scope, namespace_selector))
        self._checks.add_selector(
            [found.gvr.type, namespace, resource.name, resource.label_selector, namespace_selector],
            f"{_describe(field, resource)} matches no {found.kind}",
            partial(_has_source, scope, namespace_selector),
        )


def objection_to(checks: Checks, found: ResourceType, by_namespace: bool) -> str:
    """Returns why the policy may not place this type, or "" if it may."""
    if by_namespace and not found.namespaced:
        return "is cluster-scoped; select it with a ClusterPropagation, without a namespace"
    allowed = checks.context.settings.allow_namespaced_rbac
    if checks.policy.key.namespace and found.gvr.group == _RBAC and not allowed:
        return "grants rights; use a ClusterPropagation, or set KUBEFERRY_ALLOW_NAMESPACED_RBAC"
    return ""


def _is_in(selector: LabelSelector | None, key: Key, read: HubRead) -> bool:
    if selector is None:
        return True
    namespace = read(Key(HUB, NAMESPACES, "", key.namespace))
    return namespace is not None and selector.matches(marks.labels(namespace))


def _has_source(scope: Scope, namespace_selector: LabelSelector | None, read: Read) -> bool:
    if namespace_selector is None:
        return any(read.find(scope))
    namespaces = read.find(
        Scope(HUB, NAMESPACES, name=scope.namespace, selector=namespace_selector)
    )
    return any(
        any(read.find(replace(scope, namespace=each["metadata"]["name"]))) for each in namespaces
    )


def _describe(field: str, resource: Resource) -> str:
    """Names an entry's selectors with their values, such as `spec.resources[0].name (web)`."""
    given = {"name": resource.name, "labelSelector": resource.label_selector}
    if isinstance(resource, ClusterResource):
        given |= {"namespace": resource.namespace, "namespaceSelector": resource.namespace_selector}
    return (
        " with ".join(f"{field}.{name} ({value})" for name, value in given.items() if value)
        or field
    )
