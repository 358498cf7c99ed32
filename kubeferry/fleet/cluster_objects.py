"""Finds the objects that one cluster would get from the policies in a file, for `render`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import HUB, Key, Object, is_secret
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.preview.assumptions import assuming
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.narrowing import Narrowing
from kubeferry.fleet.previews import RenderedPreview, unsuspended
from kubeferry.fleet.releases import without_rollouts
from kubeferry.fleet.visibility.secrets import SecretValues, masked_whole
from kubeferry.fleet.visibility.withholding import MayRead, free_text_of
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.sdk.desired import FullCopy, IgnoredCopy, RenderError
from kubeferry.telemetry.redaction import MASK, masked_object


def objects_for(
    snapshot: Snapshot, assumed: Mapping[Key, Object], cluster: str, may_read: MayRead | None = None
) -> tuple[list[Object], list[str]]:
    """Returns the masked objects, hooks included, and notes on them.

    `may_read` is given if they are to be served. A Secret's values are then also kept out of the
    other objects.
    """
    Narrowing(clusters=(cluster,)).check_clusters(snapshot.clusters)
    whole = assuming(snapshot, assumed)
    given = {
        ref: unsuspended(each)
        for ref, each in whole.policies.items()
        if each.key in assumed and isinstance(whole.interpret(each), PropagationSyncer)
    }
    if not given:
        raise BadInput("the file has no Propagation or ClusterPropagation")
    others = {key: obj for key, obj in assumed.items() if not snapshot.registry.kind_of(key)}
    clusters = replace(snapshot, clusters=whole.clusters, policies={})
    policies = {each.key: each.obj for each in given.values()}
    preview, notes = _preview(clusters, others | policies, cluster)
    found, is_placed = list[Object](), False
    for ref, policy in sorted(without_rollouts(preview.snapshot).policies.items()):
        # Each policy is planned alone, so that no other wins an object from it.
        alone = replace(preview.snapshot, policies={ref: policy})
        syncer = alone.syncers[ref]
        assert isinstance(syncer, PropagationSyncer)
        for problem in syncer.checks.problems:
            raise KubeferryError(f"{ref}: {problem.message}")
        if cluster not in syncer.release.placed:
            notes.append(f"{ref} does not place anything on {cluster}")
            continue
        is_placed = True
        secrets = SecretValues(alone, may_read).of_policy(ref, cluster) if may_read else set()
        for copy in _copies(alone, syncer, cluster):
            body, source = _masked(copy.body), copy.target.on(HUB)
            if may_read and (free_text := free_text_of([alone], ref, source, cluster, may_read)):
                body = free_text.withheld(body)
            shown = preview.masked(ref, cluster, body)
            found.append(masked_whole(shown, secrets) if may_read else shown)
        notes += (f"{ref}: {each}" for each in syncer.checks.warnings)
        if policy.obj["spec"].get("split"):
            notes.append(f"{ref}: split replicas are divided at the release, and may differ")
    if not is_placed:
        raise BadInput(f"{notes[-1]}; see its spec.placement")
    return found, notes


def _preview(
    snapshot: Snapshot, assumed: Mapping[Key, Object], cluster: str
) -> tuple[RenderedPreview, list[str]]:
    """Also returns notes. Another cluster's error is one, as it would stop the release."""
    only = Narrowing(clusters=(cluster,))
    preview = RenderedPreview(snapshot, assumed, only)
    if elsewhere := preview.failures:
        preview = RenderedPreview(snapshot, assumed, only, alone=True)
    for failure in preview.failures:
        raise KubeferryError(failure)
    notes = [f"no cluster gets this until another's error is fixed: {it}" for it in elsewhere]
    return preview, [*preview.notes, *notes]


def _copies(snapshot: Snapshot, syncer: PropagationSyncer, cluster: str) -> Iterator[FullCopy]:
    live = syncer.release.live
    contents = syncer.release.narrowed(live, cluster) or live
    read = Reader(snapshot)
    copies: list[FullCopy | RenderError] = []
    for key in {each.id: each for each in contents.keys(read)}.values():
        plan = Plan(snapshot, key, Reader(snapshot, only={cluster}))
        for failure in plan.failures.values():
            raise KubeferryError(f"{syncer.policy.ref}: {failure.message}")
        for each in plan.copies_on(cluster):
            if isinstance(desired := each.desired, RenderError):
                desired = replace(desired, message=plan.mask(desired.message))
            copies.append(desired)
    for copy in (*copies, *syncer.hooks_on(cluster, read)):
        if isinstance(copy, FullCopy):
            yield copy
        elif not isinstance(copy, IgnoredCopy):
            raise KubeferryError(f"{copy.target.gvr.type} {copy.target.path}: {copy.message}")


def _masked(body: Object) -> Object:
    obj = masked_object(body)
    if is_secret(obj) and "stringData" in obj:
        obj = obj | {"stringData": dict.fromkeys(obj["stringData"] or (), MASK)}
    metadata = {name: value for name, value in obj["metadata"].items() if value}
    first = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": metadata}
    return first | {name: obj[name] for name in sorted(obj) if name not in first}
