"""Says what each cluster is to have of one source: its revision, its step and its share."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import CONFIGMAPS, SECRETS, Key
from kubeferry.kinds.rules import rules_for
from kubeferry.modes.propagation.contents import Contents
from kubeferry.modes.propagation.division import Division
from kubeferry.modes.propagation.release import Release
from kubeferry.modes.propagation.rendering import Renderer
from kubeferry.modes.propagation.share_rendering import scale_of, with_share
from kubeferry.modes.propagation.sources import Source
from kubeferry.modes.propagation.steps import Steps
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import (
    Desired,
    FullCopy,
    IgnoredCopy,
    Meanwhile,
    RenderError,
    Scale,
    Skip,
    Wait,
)


class SourceCopies:
    def __init__(
        self, key: Key, read: Read, release: Release, steps: Steps, renderer: Renderer
    ) -> None:
        self._key = key
        self._read = read
        self._release = release
        self._steps = steps
        self._renderer = renderer
        self._sources: dict[int, Source | Skip] = {}
        is_divided = release.splitting.involves(key.gvr)
        self._division = Division(release, steps, read) if is_divided else None

    def source_in(self, contents: Contents) -> Source | Skip:
        if id(contents) not in self._sources:
            self._sources[id(contents)] = contents.source(self._key, self._read)
        return self._sources[id(contents)]

    def on(self, cluster: Cluster) -> Iterator[Desired]:
        release, name = self._release, cluster.name
        # A cluster without a revision waits for the copies of the latest one.
        contents = release.contents_on(name) or release.narrowed(release.latest, name)
        if contents is None or name in release.unrendered:
            return
        if (once := self._one_off(cluster, contents)) is not None:
            yield from once
        elif isinstance(source := self.source_in(contents), Skip):
            yield replace(source, cluster=name)
        elif not contents.is_needed_on(source, name):
            yield Skip("NotNeeded", "nothing that is placed there refers to it", name)
        else:
            for copy in self._renderer.copies(source, contents, cluster, self._read):
                if self._key.id in contents.stored and self._steps.is_left_out(copy.target):
                    why = "its namespace gets the app after the release that is under way"
                    yield IgnoredCopy(copy.target, "Waiting", why)
                else:
                    yield self._assigned(copy, contents) if isinstance(copy, FullCopy) else copy

    def due_hooks(self, cluster: Cluster, contents: Contents) -> Iterator[Desired]:
        if hook := self._steps.due_hook(self._key, cluster.name, contents):
            for copy in self._renderer.copies(hook, contents, cluster, self._read):
                if not self._steps.gets_hook(copy.target):
                    yield IgnoredCopy(copy.target, "Hook", "it is due only in other namespaces")
                else:
                    yield self._steps.as_hook(copy) if isinstance(copy, FullCopy) else copy

    def scales(self) -> Iterator[Scale]:
        """Yields each cluster's share by itself, in case the rest of its copy has to wait."""
        splitting = self._release.splitting
        if self._division is None or self._key.id not in splitting.recorded_sources:
            return
        # Replicas that are not a count are reported by the copy.
        with suppress(BadInput):
            for name in self._read.among(splitting.clusters):
                shares = self._division.running_shares(self._key, name)
                if shares and (scale := scale_of(self._key.on(name), shares)):
                    yield scale

    def _assigned(self, copy: FullCopy, contents: Contents) -> FullCopy | RenderError:
        try:
            shares = self._division.shares_on(self._key, contents) if self._division else None
        except BadInput as error:
            return RenderError(copy.target, "InvalidSplit", str(error), copy.health)
        if shares:
            copy = with_share(copy, shares, self._release.deletes_data)
        return self._steps.ordered(self._key, self._at_revision(copy), contents)

    def _at_revision(self, copy: FullCopy) -> FullCopy:
        if (rollout := self._release.rollout) is None:
            return copy
        assignment = rollout.assignments[copy.target.cluster]
        if not assignment.is_frozen:
            copy = _watching_pods(copy) if assignment.is_gated else copy
            return _rolled_back(copy) if assignment.rolled_back else copy
        # While no cluster has a revision, copies are only compared. If all are in sync, the first
        # revision skips the stages.
        meanwhile = Meanwhile.NOTHING if rollout.state.pins else Meanwhile.COMPARE
        return replace(copy, wait=Wait(assignment.waits_for, meanwhile))

    def _one_off(self, cluster: Cluster, contents: Contents) -> list[Desired] | None:
        """Returns what is desired of a hook, or of a Job in a rollback. None for other sources."""
        key, steps = self._key, self._steps
        if not steps.is_used:
            return None
        if due := list(self.due_hooks(cluster, contents)):
            return due
        latest = self._release.narrowed(self._release.latest, cluster.name)
        assignment = self._release.assignments.get(cluster.name)
        is_rolled_back = assignment is not None and assignment.rolled_back
        # The failed revision's hooks stay, with their Pods, so that their logs can be read.
        holder = latest if is_rolled_back and latest and key.id not in contents.stored else contents
        if steps.is_hook(key, holder):
            targets = self._renderer.targets(key, holder, cluster.name, self._read)
            return [each for target in targets for each in steps.idle_hook(key, target)]
        if is_rolled_back and key.gvr.type == "jobs.batch" and key.id in contents.stored:
            targets = self._renderer.targets(key, contents, cluster.name, self._read)
            return [IgnoredCopy(each, "RolledBack", "a rollback runs no Job") for each in targets]
        return None


def _watching_pods(copy: FullCopy) -> FullCopy:
    """Makes a workload's built-in health rule look at its Pods even while it is available."""
    rule, rules = copy.health, rules_for(copy.target)
    if rule is None or rule.assess or not (rules.pod_spec and rules.health):
        return copy
    return replace(copy, health=rule.watching_pods())


def _rolled_back(copy: FullCopy) -> FullCopy:
    """Makes a rollback keep the fields that data depends on, such as a PVC's size."""
    rules = rules_for(copy.target)
    ignored = (*copy.ignored, *rules.kept_on_rollback)
    if merge := rules.merge_on_rollback:
        copy = replace(copy, body_for=partial(merge, copy.body), mutable=rules.merged_on_rollback)
    # The failed revision may have made a ConfigMap or Secret immutable.
    is_config = copy.target.gvr in (CONFIGMAPS, SECRETS)
    return replace(
        copy, ignored=ignored, recreate=is_config or (copy.recreate and not rules.holds_data)
    )
