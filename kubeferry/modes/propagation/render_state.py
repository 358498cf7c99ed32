"""Works out what a policy needs rendered, and how far the last render task got with that."""

from functools import cached_property

from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.manifests import ManifestStatus
from kubeferry.core.keys import HUB, SECRETS, Key, Object
from kubeferry.core.words import some
from kubeferry.modes.propagation.release import Release
from kubeferry.modes.propagation.waits import ClusterWaits
from kubeferry.releases.reporting import RENDERING, WAITING_TO_RENDER
from kubeferry.releases.status import recorded_steps
from kubeferry.sdk.checks import Checks
from kubeferry.sources.inputs import Backfill, RemoteEntry, RenderRequest, cluster_inputs
from kubeferry.sources.secret_values import passwords_of
from kubeferry.sources.version import Version


class RenderState:
    def __init__(self, checks: Checks, release: Release, waits: ClusterWaits, adopts: bool) -> None:
        self._checks = checks
        self._release = release
        self._waits = waits
        self.remote = release.live.manifests.remote
        #: Whether the policy may take over, and so read, what others have made on a member.
        self.adopts = adopts

    @property
    def is_active(self) -> bool:
        """Whether anything is to be fetched or rendered."""
        policy, is_unread = self._checks.policy, self.remote.is_unread or self._release.is_unread
        return self.remote.is_used and not (policy.suspended or policy.terminating or is_unread)

    @cached_property
    def request(self) -> RenderRequest:
        policy, release = self._checks.policy, self._release
        history = release.rollout.state.history if release.rollout else ()
        backfills = {}
        for entry in history:
            if revision := release.revisions.get(entry.revision):
                lacking = [name for name in release.placed if not revision.was_rendered_for(name)]
                if lacking:
                    backfills[entry.id] = Backfill(revision.remote_entries, lacking)
        steps = recorded_steps(policy.status, release.replaced)
        return RenderRequest(
            self.remote.entries,
            release.placed,
            [name for name in policy.footprint.clusters if name not in release.placed],
            {name for name, each in steps.items() if each.installed},
            backfills,
            {each.id for each in history},
            release.latest.upgrades if release.latest else {},
        )

    @cached_property
    def digest(self) -> str:
        """Changes whenever the render task has to run again, apart from a new version."""
        entries, request = self.remote.entries, self.request
        clusters = {
            name: [cluster_inputs(entries, each), each.version, each.id]
            for name, each in request.clusters.items()
        }
        backfills = {id: list(each.clusters) for id, each in request.backfills.items()}
        wanted = [[each.content_inputs, each.remote_id] for each in entries]
        # The dependencies may have brought new APIs, which a chart has to see.
        met = sorted(self._waits.met)
        return self._checks.context.keyed_digest(
            [wanted, clusters, backfills, self.adopts, self._checks.policy.request, *met]
        )

    @property
    def is_due(self) -> bool:
        return self.is_active and self.digest != self.remote.rendered.attempt.request

    @cached_property
    def versions(self) -> dict[str, Version | None]:
        """By `ref_id`: the versions that were last rendered."""
        entries = self.remote.rendered.results.entries if self.remote.entries else ()
        return {each.ref_id: each.version for each in entries}

    @cached_property
    def _rendered_entries(self) -> list[RemoteEntry]:
        """Those of the last render, and of each revision in use."""
        earlier = (it for each in self._release.revisions.values() for it in each.remote_entries)
        return [*self.remote.rendered.results.entries, *earlier]

    @cached_property
    def values_secrets(self) -> set[Key]:
        """The Secrets that `valuesFrom` names or has ever named. Their values outlast the spec."""
        recorded = self._checks.policy.status.get("valuesSecrets", ())
        entries = (*self.remote.entries, *self._rendered_entries)
        named = {key for each in entries for key in each.values_secrets}
        return named | {Key.parse(HUB, SECRETS, path) for path in recorded}

    @cached_property
    def secret_values(self) -> set[str]:
        """What charts may have put into any object from a `valuesFrom` Secret, in any revision."""
        return passwords_of(self._rendered_entries)

    @cached_property
    def template_secrets(self) -> set[str] | None:
        """Also has the short values. None if no chart has got a Secret."""
        entries = [each for each in self._rendered_entries if each.values_secrets]
        return passwords_of(entries, shortest=1) if entries else None

    def obstacle(self, excused: list[str]) -> ReadyCondition | None:
        """Returns why the policy is not Ready, even if its copies are in sync."""
        attempt = self.remote.rendered.attempt
        if not self.is_active:
            return None
        if self.is_due:
            return ReadyCondition(False, RENDERING, "fetching and rendering the manifests")
        if failure := attempt.failure:
            message = f"spec.manifests[{failure.number}]: {failure.message}"
            return ReadyCondition(False, failure.reason, message)
        if waiting := [name for name in sorted(attempt.waiting) if name not in excused]:
            message = f"cannot render for {some(waiting)} yet: {attempt.waiting[waiting[0]]}"
            return ReadyCondition(False, WAITING_TO_RENDER, message)
        return None

    def describe(self) -> list[Object]:
        """Returns `status.manifests`."""
        if not self.remote.entries:
            return []
        rendered = self.remote.rendered
        found = {each.number: vars(each.provenance) for each in rendered.results.entries}
        if (failure := rendered.attempt.failure) and not self.is_due:
            cause = {"reason": failure.reason, "message": failure.message}
            found[failure.number] = found.get(failure.number, {}) | cause
        numbers = range(len(self._checks.policy.obj["spec"]["manifests"]))
        return [ManifestStatus(**found.get(each, {})).dump() for each in numbers]
