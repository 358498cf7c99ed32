"""What a copy needs on its cluster before it is written."""

from collections.abc import Iterator

from kubeferry.apis.policy import Policy
from kubeferry.core.keys import CRDS, NAMESPACES, Key, Object
from kubeferry.kinds import references, webhooks
from kubeferry.kinds.rules import rules_for
from kubeferry.modes.propagation.contents import Contents
from kubeferry.sdk.context import Read


def needs(
    policy: Policy, contents: Contents, target: Key, body: Object, read: Read
) -> Iterator[Key]:
    """Yields what the copy may need. The engine waits only for what the policy places there."""
    cluster = target.cluster
    if target.namespace:
        yield Key(cluster, NAMESPACES, "", target.namespace)
    if "." in target.gvr.group:
        yield Key(cluster, CRDS, "", target.gvr.type)
    yield from (
        key for key, is_required in references.references(target, body).items() if is_required
    )
    if rules_for(target).comes_last:
        yield from webhooks.services(target, body)
        # A webhook or APIService waits for all other objects, except those that have failed.
        failures = (read(policy.key) or {}).get("status", {}).get("failures", ())
        failed = {
            (each.get("namespace", ""), each["name"])
            for each in failures
            if each["cluster"] == cluster
        }
        for key in contents.keys(read):
            if not rules_for(key).comes_last and (key.namespace, key.name) not in failed:
                yield key.on(cluster)
