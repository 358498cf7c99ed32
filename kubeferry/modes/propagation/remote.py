"""Reads a policy's Git, OCI and chart entries, and what they have been rendered to.

It fetches and renders nothing. Tasks of their own do that, and store the results on the hub.
"""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from kubeferry.apis.manifests import ClusterManifests, Manifests, ValuesFrom
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import CONFIGMAPS, HUB, SECRETS, Key
from kubeferry.sdk.checks import Checks
from kubeferry.sources import stored
from kubeferry.sources.inputs import RemoteEntry, cluster_inputs
from kubeferry.sources.results import Results
from kubeferry.sources.stored import Rendered


def namespace_of(checks: Checks, entry: Manifests) -> str:
    return entry.namespace if isinstance(entry, ClusterManifests) else checks.policy.key.namespace


def store_key(kind: str, namespace: str, name: str) -> Key:
    return Key(HUB, SECRETS if kind == "Secret" else CONFIGMAPS, namespace, name)


class RemoteManifests:
    def __init__(
        self, checks: Checks, specs: Sequence[Manifests], placed: Mapping[str, Cluster]
    ) -> None:
        self._checks = checks
        self._placed = placed
        self.entries = [
            self._entry(number, each) for number, each in enumerate(specs) if each.remote
        ]
        self.rendered = Rendered()
        #: Reading the hub failed, so nothing is known of the results.
        self.is_unread = False
        try:
            # Revisions may still need the results after the last such entry has been removed.
            if self.is_used:
                self.entries = [self._with_values(each) for each in self.entries]
                self.rendered = stored.load(checks.context.read(), checks.policy.ref)
        except KubeferryError as error:
            self.is_unread = True
            message = f"cannot read the rendered manifests: {error}"
            checks.add_problem("ListFailed", message, transient=True)

    @cached_property
    def is_used(self) -> bool:
        history = (self._checks.policy.status.get("rollout") or {}).get("history", ())
        return bool(self.entries) or any(each.get("rendered") for each in history)

    @property
    def inputs(self) -> Iterator[Scope]:
        keys = [stored.key_of(self._checks.policy.ref)] if self.is_used else []
        for entry in self.entries:
            keys += (store_key(it.kind, entry.namespace, it.name) for it in entry.helm.values_from)
        return (Scope(HUB, key.gvr, key.namespace, key.name) for key in keys)

    @cached_property
    def results(self) -> Results:
        """Leaves out what was rendered for an earlier cluster of a name, with its passwords."""
        results, known = self.rendered.results, self._checks.context.clusters
        clusters = {
            name: each
            for name, each in results.clusters.items()
            if not (name in known and known[name].differs_from(each.cluster_id))
        }
        return replace(results, clusters=clusters)

    @cached_property
    def is_outdated(self) -> bool:
        """Whether the results are those of another spec, other values or other cluster labels."""
        if not self.entries:
            return False
        results = self.results
        wanted, found = (
            [it.content_inputs for it in each] for each in (self.entries, results.entries)
        )
        rendered_for = (
            (results.clusters[name], each)
            for name, each in self._placed.items()
            if name in results.clusters and results.clusters[name].outputs
        )
        return wanted != found or any(
            result.inputs != cluster_inputs(self.entries, each) for result, each in rendered_for
        )

    def _entry(self, number: int, spec: Manifests) -> RemoteEntry:
        policy = self._checks.policy
        written = policy.obj["spec"]["manifests"][number]
        release_name = (spec.helm and spec.helm.release_name) or policy.key.name
        return RemoteEntry(number, written, namespace_of(self._checks, spec), release_name)

    def _with_values(self, entry: RemoteEntry) -> RemoteEntry:
        try:
            texts = [self._text(each, entry.namespace) for each in entry.helm.values_from]
        except BadInput as error:
            return replace(entry, fault=f"helm.valuesFrom: {error}")
        return replace(entry, values=texts)

    def _text(self, source: ValuesFrom, namespace: str) -> str:
        key = store_key(source.kind, namespace, source.name)
        title, obj = f"{source.kind} {key.path}", self._checks.context.read()(key)
        if obj is None:
            raise BadInput(f"there is no {title}")
        encoded, plain = ("data", "stringData") if key.gvr == SECRETS else ("binaryData", "data")
        if (text := (obj.get(plain) or {}).get(source.key)) is not None:
            return str(text)
        if (data := (obj.get(encoded) or {}).get(source.key)) is None:
            raise BadInput(f"{title} has no key {source.key}")
        try:
            content = base64.b64decode(data)
            return content.decode(json.detect_encoding(content))
        except ValueError:
            raise BadInput(f"the key {source.key} of {title} is not text") from None
