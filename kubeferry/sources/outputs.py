"""Renders one version of one entry for any number of clusters. Equal inputs share a render."""

import re
import sys
import threading
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar, cast

import orjson

from kubeferry.apis.remotecluster import Cluster
from kubeferry.core import helm, nesting
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import Object
from kubeferry.core.removals import Category, category_of
from kubeferry.sources import variables
from kubeferry.sources.errors import RenderFailed
from kubeferry.sources.fetching.access import Access
from kubeferry.sources.fetching.downloads import dependency, download
from kubeferry.sources.generated.values import RANDOM, Generated, Memory, has_blanked
from kubeferry.sources.inputs import RemoteEntry
from kubeferry.sources.members import Members, NotYet
from kubeferry.sources.rendering.templates import Release, Template, opened
from kubeferry.sources.results import Output
from kubeferry.sources.secret_values import secret_texts
from kubeferry.telemetry.redaction import mask

Value = TypeVar("Value")

# A chart that has none of these words cannot depend on what they stand for.
_CAPABILITIES = re.compile(rb"Capabilities")
_IS_UPGRADE = re.compile(rb"IsUpgrade|IsInstall")
_LOOKUP = re.compile(rb"\blookup\b")


@dataclass
class ClusterFacts:
    """What is known of one cluster. Rendering adds to it."""

    cluster: Cluster
    is_installed: bool
    memory: Memory
    api_versions: tuple[str, ...]
    #: It has a memory from an earlier time in the placement, or from a deleted policy.
    is_returning: bool = False
    #: If it returns: the `inputs` of the outputs that it had as an install.
    installs: Collection[str] = ()
    #: By apiVersion, kind, namespace and name: what has been read there.
    live: dict[tuple[str, ...], Object | None] = field(default_factory=dict)


class EntryRenderer:
    """Threads may share it. `stack` keeps its files until it is closed."""

    def __init__(
        self, entry: RemoteEntry, access: Access, members: Members, now: float, stack: ExitStack
    ) -> None:
        assert entry.version is not None
        self._access = access
        self._members = members
        self._now = now
        self._stack = stack
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Any] = {}
        #: The releases whose shared random values some cluster has taken.
        self._taken: dict[Hashable, str] = {}
        self._secrets = tuple(secret_texts(entry))
        self._download = stack.enter_context(download(entry.remote, entry.version, access))
        #: With the commit's subject and author.
        self.entry = replace(entry, subject=self._download.subject, author=self._download.author)

    def output(self, facts: ClusterFacts, before: Output | None) -> Output:
        """`before` is what the cluster had from this entry. It is returned if it still holds."""
        if not self.entry.applies_to(facts.cluster):
            return Output()
        with self._explaining(facts.cluster):
            template, release = self._prepared(facts)
            inputs = self._once(("digest", template, release), partial(template.digest, release))
            is_expired = before and before.expires and before.expires <= self._now
            if before and before.inputs == inputs and not is_expired:
                return before
            output = self._in_right_mode(template, release, facts, before, inputs in facts.installs)
            return replace(output, inputs=inputs)

    def _prepared(self, facts: ClusterFacts) -> tuple[Template, Release]:
        entry, cluster = self.entry, facts.cluster
        written = [entry.remote.path, list(entry.helm.values_files), entry.helm.values]
        path, files, values = variables.expand(written, cluster)
        template = self._once(("template", path), partial(self._open, path))
        if not template.is_chart:
            if entry.spec.helm:
                raise RenderFailed(f"the entry has `helm`, but there is no Chart.yaml in {path}")
            return template, Release("", "")
        if not cluster.version:
            raise NotYet(f"the Kubernetes version of {cluster.name} is not known yet")
        texts = (*map(str.encode, entry.values), nesting.dumps(values))
        release = Release(
            entry.release_name,
            entry.namespace,
            tuple(files),
            texts,
            cluster.version,
            secrets=self._secrets,
        )
        if template.mentions(_CAPABILITIES, release):
            facts.api_versions = self._members.api_versions(cluster, facts.api_versions)
            release = replace(release, api_versions=facts.api_versions)
        return template, release

    def _open(self, path: str) -> Template:
        fetch = partial(dependency, parent_url=self.entry.remote.url, access=self._access)
        return self._stack.enter_context(opened(self._download.folder, path, fetch))

    def _in_right_mode(
        self,
        template: Template,
        release: Release,
        facts: ClusterFacts,
        before: Output | None,
        was_install: bool,
    ) -> Output:
        """Renders an install until the cluster has the release and its objects change.

        So a commit that changes nothing for the cluster does not turn its install into an upgrade.
        `was_install`: the cluster has returned, and had these very inputs as an install.
        """
        install = partial(self._stable, template, release, facts)
        if not template.mentions(_IS_UPGRADE, release):
            return install()
        if was_install:
            as_install = install()
            if all(map(self._members.is_ours, self._running(as_install, facts))):
                return as_install
        if not (before and before.is_upgrade):
            as_install = install()
            if before and as_install.objects == before.objects:
                return as_install
            # Without `before`, another tool or another policy may have installed the release.
            if not (facts.is_installed or (not before and any(self._running(as_install, facts)))):
                return as_install
        # Under `helm template`, `lookup` finds nothing. A chart that expects it to find its
        # passwords in an upgrade then fails, or leaves them empty.
        upgrade, looks_up = replace(release, is_upgrade=True), template.mentions(_LOOKUP, release)
        with suppress(*(RenderFailed,) if looks_up else ()):
            if not (looks_up and has_blanked(facts.memory, self._render(template, upgrade))):
                return replace(self._stable(template, upgrade, facts), is_upgrade=True)
        return install()

    def _running(self, output: Output, facts: ClusterFacts) -> Iterator[Object]:
        """Returns those of the release's workloads that are on the cluster."""
        objects = (each for each in map(orjson.loads, output.objects) if not helm.hook_events(each))
        workloads = (each for each in objects if category_of(each) is Category.WORKLOAD)
        return filter(None, (self._live(facts, each) for each in workloads))

    def _stable(self, template: Template, release: Release, facts: ClusterFacts) -> Output:
        """Renders the release, with the values that have been generated for this cluster."""
        slot, sample = (template, release), self._render(template, release)
        texts = self._once(("texts", slot), lambda: tuple(map(_text, sample)))
        if not template.mentions(RANDOM, release):
            return Output(texts)
        other = self._once(("other", slot), partial(template.render, release))
        generated = self._once(("generated", slot), partial(Generated, sample, other))
        if not generated:
            return Output(texts)
        name, values = facts.cluster.name, digest([release.values_files, repr(release.values)])
        arguments = facts.memory, partial(self._live, facts), values, self._now
        # While the policy was away from the cluster, someone else may have installed the release.
        adopted = generated.stabilize({}, *arguments[1:]) if facts.is_returning else None
        if adopted and not adopted.has_new_secrets:
            stable = replace(adopted, memory={**facts.memory, **adopted.memory})
        else:
            stable = generated.stabilize(*arguments)
        if stable.has_new_secrets and self._taken.setdefault(slot, name) != name:
            stable = Generated(template.render(release), other).stabilize(*arguments)
        facts.memory, shared = stable.memory, dict(zip(map(id, sample), texts, strict=True))
        objects = tuple(shared.get(id(each)) or _text(each) for each in stable.objects)
        return Output(objects, expires=stable.expires)

    def _render(self, template: Template, release: Release) -> Sequence[Object]:
        return self._once(("objects", template, release), partial(template.render, release))

    def _live(self, facts: ClusterFacts, obj: Object) -> Object | None:
        namespace = obj["metadata"].get("namespace") or self.entry.namespace
        slot = obj["apiVersion"], obj["kind"], namespace, obj["metadata"]["name"]
        if slot not in facts.live:
            facts.live[slot] = self._members.live(facts.cluster, namespace, obj)
        return facts.live[slot]

    def _once(self, slot: Hashable, compute: Callable[[], Value]) -> Value:
        """Threads that want the same result wait for the first, and share its error too."""
        with self._locks.setdefault(slot, threading.Lock()):
            if slot not in self._results:
                try:
                    self._results[slot] = compute()
                except KubeferryError as error:
                    self._results[slot] = error
        if isinstance(result := self._results[slot], KubeferryError):
            raise result
        return cast(Value, result)

    @contextmanager
    def _explaining(self, cluster: Cluster) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            message = mask(str(error), self._secrets)
            raise RenderFailed(f"{self._title} for {cluster.name}: {message}") from None

    @property
    def _title(self) -> str:
        return re.sub(r"(:[0-9a-f]{12})[0-9a-f]+$", r"\1", self.entry.provenance.origin)


def _text(obj: Object) -> str:
    return sys.intern(nesting.dumps(obj).decode())
