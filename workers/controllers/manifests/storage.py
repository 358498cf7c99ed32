"""Writes and deletes the Secrets that hold a policy's rendered manifests."""

from collections.abc import Mapping
from contextlib import suppress

from kubeferry.apis.policy import Policy
from kubeferry.core.keys import HUB, SECRETS, Key, Object
from kubeferry.kube.client import Client, conditional
from kubeferry.kube.errors import Conflict
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.sources import stored
from kubeferry.sources.results import ClusterResult, Results
from kubeferry.sources.stored import Rendered

_WITH_VOLUMES = ("persistentvolumeclaims", "statefulsets.apps")


def store(hub: Client, policy: Policy, earlier: Rendered, secrets: Mapping[Key, Object]) -> None:
    """Raises if the first Secret has changed since it was read, so no password is made twice."""
    first = stored.key_of(policy.ref)
    for key in secrets.keys() - {first}:
        with suppress(Conflict):
            hub.create(key, secrets[key])
    if earlier.resource_version:
        hub.update(
            first, conditional(secrets[first], {"resourceVersion": earlier.resource_version})
        )
    else:
        hub.create(first, secrets[first])
    if earlier.parts > 1:
        _delete_others(hub, policy, keep=frozenset(secrets))


def finalize(hub: Client, syncer: FullSyncer) -> None:
    """Deletes a deleted policy's rendered manifests.

    If its volumes stay, so do the generated values, for a policy of the same name to use again.
    """
    if not isinstance(syncer, PropagationSyncer):
        return
    policy, release = syncer.policy, syncer.release
    clusters = syncer.render_state.remote.rendered.results.clusters
    kept = {
        name: ClusterResult(memory=each.memory, cluster_id=each.cluster_id)
        for name, each in clusters.items()
        if each.memory
    }
    # Nothing is stored any more if an earlier attempt was interrupted after it had written these.
    may_have_volumes = not release.stored or any(
        each.key.gvr.type in _WITH_VOLUMES for each in release.stored.values()
    )
    secrets = {}
    if kept and may_have_volumes and not release.deletes_data:
        results, keyed_digest = Results(clusters=kept), syncer.context.keyed_digest
        secrets = stored.as_secrets(policy.ref, stored.Attempt(), results, keyed_digest)
        store(hub, policy, syncer.render_state.remote.rendered, secrets)
    _delete_others(hub, policy, keep=frozenset(secrets))


def _delete_others(hub: Client, policy: Policy, keep: frozenset[Key]) -> None:
    for secret in list(hub.list(stored.scope_of(policy.ref))):
        if (key := Key.of(HUB, SECRETS, secret)) not in keep:
            hub.delete(key, {"uid": secret["metadata"]["uid"]})
