"""Turns the objects in a policy's `manifests` into sources. The hub need not serve their types."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice

from kubeferry.apis.manifests import Manifests
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.core import helm
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import HUB, Key, Object, ResourceType
from kubeferry.modes.propagation.entries import Entries, Entry, Objects, ObjectSet
from kubeferry.modes.propagation.helm_tests import EntryTests, HelmTests, Texts
from kubeferry.modes.propagation.parsing import (
    Manifest,
    Parsed,
    parse_rendered,
    parse_store,
    parse_test,
)
from kubeferry.modes.propagation.remote import RemoteManifests, namespace_of, store_key
from kubeferry.modes.propagation.selection import objection_to
from kubeferry.modes.propagation.sources import Source, StoredSource
from kubeferry.sdk.checks import Checks, Problem
from kubeferry.sdk.desired import Skip
from kubeferry.sources.inputs import RemoteEntry
from kubeferry.sources.results import Output

# If the hub does not serve a type, this many members are asked for it.
_MEMBERS_TO_ASK = 3
_MAX_PROBLEMS = 5


class ManifestSet:
    def __init__(
        self, checks: Checks, specs: Sequence[Manifests], placed: Mapping[str, Cluster]
    ) -> None:
        self._checks = checks
        self._placed = placed
        self._specs = specs
        self._problems: dict[Problem, None] = {}
        self._located: dict[tuple[Manifest, str, str], tuple[str, StoredSource] | None] = {}
        self.remote = RemoteManifests(checks, specs, placed)
        self._keys = {
            number: store_key(each.kind, namespace_of(checks, each), each.name)
            for number, each in enumerate(specs)
            if each.kind
        }
        stores = (Scope(HUB, key.gvr, key.namespace, key.name) for key in self._keys.values())
        self.inputs = [*stores, *self.remote.inputs]
        self._stores = {at: self._read(key, specs[at].kind) for at, key in self._keys.items()}
        self._rendered = parse_rendered(self.remote.rendered)
        # Holding these keeps them in the cache for the policy's next syncer.
        self._parsed = [parsed for _, parsed in self._stores.values()]
        self._parsed += [self._rendered] if self.remote.is_used else []
        self._types: dict[tuple[str, str], ResourceType | Problem] = {
            name: each for parsed in self._parsed for name, each in parsed.defined.items()
        }
        #: By placed cluster, if the entries vary. One that is not rendered for yet is left out.
        self.by_cluster: dict[str, ObjectSet] = {}
        #: Empty if any entry is unreadable, so that no copy is changed.
        self.entries, unreadable = Entries(), []
        try:
            self._combine(Entries([self._entry(number) for number in range(len(specs))]))
        except BadInput as error:
            # A failed read of the hub is transient, and is retried.
            is_unread = any(not parsed.digest for _, parsed in self._stores.values())
            unreadable = [Problem("InvalidManifests", str(error), transient=is_unread)]
        checks.problems += [*unreadable, *self._problems][:_MAX_PROBLEMS]
        #: Whether some object is missing from `entries`.
        self.is_incomplete = bool(unreadable or self._problems)
        sizes = {name: list(map(len, each.parts)) for name, each in self.by_cluster.items()}
        counted = [sizes] if self.entries.vary else [len(self.entries.union.sources)]
        self.digest = digest([[each.digest for each in self._parsed], *counted])

    @property
    def may_have_hooks(self) -> bool:
        """Also counts the hooks that `entries` lacks, and those of an entry that is unreadable."""
        hook = helm.HOOK.encode()
        texts = (each.text for parsed in self._parsed for each in parsed.objects)
        is_unreadable = bool(self._specs) and not self.entries.entries
        return is_unreadable or any(hook in text for text in texts)

    def backfills(
        self, revision_id: str, entries: Sequence[RemoteEntry]
    ) -> dict[str, dict[int, Objects]]:
        """Returns, by cluster and entry, what a revision was rendered to after it was created."""
        found, known = {}, len(self._problems)
        with suppress(BadInput):
            for name, result in self.remote.results.clusters.items():
                if outputs := result.backfills.get(revision_id):
                    found[name] = {
                        it.number: self._output(it, outputs[it.number]) for it in entries
                    }
        problems = list(self._problems)[known:]
        self._checks.problems += problems[:1]
        return {} if problems else found

    @cached_property
    def tests(self) -> HelmTests:
        return HelmTests([self._tests_of(number) for number in range(len(self.entries.entries))])

    def backfilled_tests(self, revision_id: str) -> dict[str, dict[int, Texts]]:
        """Returns the tests that go with `backfills`."""
        return {
            name: {number: self._tests_in(each) for number, each in outputs.items()}
            for name, result in self.remote.results.clusters.items()
            if (outputs := result.backfills.get(revision_id))
        }

    def test_source(self, text: str, namespace: str) -> Source:
        """Raises BadInput for a test that the policy may not place."""
        manifest = parse_test(text)
        if isinstance(served := self._type_of(manifest), Problem):
            raise BadInput(f"{manifest.where}: {served.message}")
        namespace = (manifest.namespace or namespace) if served.namespaced else ""
        key = Key(HUB, served.gvr, namespace, manifest.name)
        if objection := self._objection(key, served):
            raise BadInput(f"{manifest.where}: {manifest.kind} {objection}")
        if isinstance(found := manifest.as_source(key), Skip):
            raise BadInput(f"{manifest.where}: {found.message}")
        return found.load()

    def _tests_of(self, number: int) -> EntryTests:
        if number in self._stores:
            texts = tuple(sorted(self._stores[number][1].tests))
            selector = self.entries.entries[number].selector
            return EntryTests(self._keys[number].namespace, texts, selector)
        clusters = self.remote.results.clusters
        names = self.entries.entries[number].rendered or ()
        rendered = {name: self._tests_in(clusters[name].outputs[number]) for name in names}
        return EntryTests(namespace_of(self._checks, self._specs[number]), rendered=rendered)

    def _tests_in(self, output: Output) -> Texts:
        return tuple(sorted(self._rendered.tests.intersection(output.objects)))

    def _combine(self, entries: Entries) -> None:
        sets = {name: entries.on(each) for name, each in self._placed.items() if entries.vary}
        _ = entries.union
        self.entries, self.by_cluster = entries, {name: it for name, it in sets.items() if it}

    def _read(self, key: Key, kind: str) -> tuple[Object, Parsed]:
        origin = f"{kind} {key.path}"
        try:
            store = self._checks.context.read()(key)
        except KubeferryError as error:
            return {}, Parsed("", error=f"cannot read {origin}: {error}")
        if store is None:
            return {}, Parsed("missing", error=f"there is no {origin}")
        content = [origin, store.get("data"), store.get("binaryData")]
        return store, parse_store(store, origin, self._checks.context.keyed_digest(content))

    def _entry(self, number: int) -> Entry:
        field, spec = f"spec.manifests[{number}]", self._specs[number]
        store, parsed = self._stores.get(number, (None, self._rendered))
        self._check_clusters(field, spec)
        if parsed.error:
            raise BadInput(f"{field}: {parsed.error}")
        self._warn(f"{field}: {each}" for each in parsed.warnings)
        if store is None:
            return Entry(field, rendered=self._rendered_for(number))
        key, written = self._keys[number], self._checks.policy.obj["spec"]["manifests"][number]
        selector = {
            name: written[name] for name in ("clusters", "clusterSelector") if name in written
        }
        return Entry(
            key.id, self._objects(field, parsed.objects, key.namespace), selector, store=store
        )

    def _check_clusters(self, field: str, spec: Manifests) -> None:
        if placement := spec.placement:
            self._checks.check_names(field, placement)
            chosen = [it for it in self._placed.values() if placement.includes(it.name, it.labels)]
            self._checks.add_cluster_selector(field, placement, chosen)
            if not chosen:
                self._warn([f"{field} applies to none of the policy's clusters"])

    def _rendered_for(self, number: int) -> dict[str, Objects]:
        """Results that are outdated stay in use, for repairs, as long as the entries line up."""
        results = self.remote.results
        if [it.number for it in results.entries] != [it.number for it in self.remote.entries]:
            return {}
        entry = next(each for each in results.entries if each.number == number)
        outputs = {name: it.outputs[number] for name, it in results.clusters.items() if it.outputs}
        distinct = {id(each.objects): each for each in outputs.values()}
        converted = {at: self._output(entry, each) for at, each in distinct.items()}
        return {name: converted[id(each.objects)] for name, each in outputs.items()}

    def _output(self, entry: RemoteEntry, output: Output) -> Objects:
        manifests = filter(None, map(self._rendered.by_text.get, output.objects))
        return self._objects(entry.where, manifests, entry.namespace)

    def _objects(self, field: str, manifests: Iterable[Manifest], namespace: str) -> Objects:
        found = []
        for each in manifests:
            if (slot := (each, field, namespace)) not in self._located:
                where = f"{field}: {each.where}"
                source = self._source(each, where, namespace)
                self._located[slot] = (where, source) if source else None
            found.append(self._located[slot])
        return tuple(filter(None, found))

    def _source(self, manifest: Manifest, where: str, namespace: str) -> StoredSource | None:
        served = self._type_of(manifest)
        if isinstance(served, Problem):
            self._problems[replace(served, message=f"{where}: {served.message}")] = None
            return None
        namespace = (manifest.namespace or namespace) if served.namespaced else ""
        key = Key(HUB, served.gvr, namespace, manifest.name)
        if objection := self._objection(key, served):
            self._problems[Problem("KindNotAllowed", f"{where}: {manifest.kind} {objection}")] = (
                None
            )
            return None
        try:
            found = manifest.as_source(key)
        except BadInput as error:
            raise BadInput(f"{where}: {error}") from None
        if isinstance(found, Skip):
            self._warn([f"{where}: {found.message}"])
            return None
        return found

    def _warn(self, warnings: Iterable[str]) -> None:
        self._checks.warnings += [each for each in warnings if each not in self._checks.warnings]

    def _objection(self, key: Key, served: ResourceType) -> str:
        home = self._checks.policy.key.namespace
        if not served.watchable or self._checks.context.is_own_kind(key.gvr):
            return "cannot be copied"
        if home and not key.namespace:
            return f"{key.name} is cluster-scoped; place it with a ClusterPropagation"
        if home and key.namespace != home:
            return (
                f"{key.name} is in namespace {key.namespace}, not {home}. If Helm rendered it, "
                f"run Helm with `-n {home}`; otherwise place it with a ClusterPropagation"
            )
        return objection_to(self._checks, served, by_namespace=False)

    def _type_of(self, manifest: Manifest) -> ResourceType | Problem:
        named = manifest.api_version, manifest.kind
        if named not in self._types:
            self._types[named] = self._look_up(*named)
        return self._types[named]

    def _look_up(self, api_version: str, kind: str) -> ResourceType | Problem:
        context, asked = self._checks.context, "the hub"
        with suppress(KubeferryError):
            if found := context.find_type(api_version, lambda each: each.kind == kind):
                return found
        ready = (each for each in self._placed.values() if each.is_ready and not each.spec.suspend)
        for cluster in islice(ready, _MEMBERS_TO_ASK):
            with suppress(KubeferryError):
                if found := context.member_type(cluster, api_version, kind):
                    return found
                asked += f", {cluster.name}"
        message = (
            f"no CRD among the manifests defines {kind} in {api_version}, nor do {asked} serve it"
        )
        return Problem("UnknownKind", message, transient=True)
