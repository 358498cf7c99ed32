"""One cluster's RemoteCluster and Secret on one hub, as `join`, `rotate` and `unjoin` use them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from kubeferry.apis import marks
from kubeferry.apis.peering import is_peer_namespace
from kubeferry.apis.remotecluster import REMOTE_CLUSTER, Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.apis.settings import Settings
from kubeferry.clusters import credentials
from kubeferry.clusters.agents.record import AgentRecord
from kubeferry.clusters.connections import first_registration
from kubeferry.clusters.finalizers import set_finalizer
from kubeferry.clusters.hub import cluster_id, new_object
from kubeferry.clusters.join.trial import try_credentials
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import HUB, SECRETS, SYSTEM_NAMESPACE, Key, Object, check_cluster_name
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Conflict, NotFound, UnknownFields
from kubeferry.kube.kubeconfig import Kubeconfig

_PROBE_SECONDS = 3


def registered(hub: Client) -> list[Cluster]:
    return [Cluster(obj) for obj in hub.list(Scope(HUB, REMOTE_CLUSTER.gvr), metadata_only=False)]


class Registration:
    def __init__(self, hub: Client, settings: Settings, name: str) -> None:
        if name == HUB:
            raise BadInput(f"the name {HUB} is reserved; choose another")
        check_cluster_name(name)
        self.hub, self.name = hub, name
        self.key = REMOTE_CLUSTER.key(name)
        self.settings = settings
        self._registered = registered(hub)
        self.cluster = next((each for each in self._registered if each.name == name), None)
        self.own_secret = Key(HUB, SECRETS, SYSTEM_NAMESPACE, name)

    @cached_property
    def secret(self) -> Object | None:
        return self.hub.get(self.cluster.secret_key if self.cluster else self.own_secret)

    @property
    def secret_is_ours(self) -> bool:
        """Whether `join` made the Secret, and no other registration uses it."""
        if not self.secret or credentials.JOINED_FROM not in marks.annotations(self.secret):
            return False
        others = (each for each in self._registered if each.name != self.name and each.id)
        return self.secret["metadata"]["name"] not in {each.secret_key.name for each in others}

    @cached_property
    def is_peer(self) -> bool:
        """Whether the cluster is a peer.

        After an interrupted unjoin, this is read from the Secret.
        """
        if self.cluster or not self.secret_is_ours:
            return bool(self.cluster and self.cluster.is_peer)
        if AgentRecord(self.secret or {}).exists:
            return False
        return is_peer_namespace(self.stored_kubeconfig().namespace)

    def stored_kubeconfig(self) -> Kubeconfig:
        if self.secret is None:
            raise BadInput(f"{self.name} has no stored credentials")
        entry = self.cluster.spec.secret_ref.key if self.cluster else "kubeconfig"
        return credentials.stored_kubeconfig(self.secret, entry, self.settings)

    def connect(self, kubeconfig: Kubeconfig) -> Client:
        """Returns a client, after checking that it reaches the registered cluster."""
        client = Client(kubeconfig, self.name, self.settings.request_timeout_seconds)
        # An agent's link may be slow.
        seen_id = cluster_id(client, None if kubeconfig.tunnel else _PROBE_SECONDS)
        if self.cluster and self.cluster.id and seen_id != self.cluster.id:
            raise BadInput(f"{kubeconfig.server} is not the cluster joined as {self.name}")
        return client

    def connect_as_user(self, kubeconfig: Kubeconfig | None) -> Client | None:
        """Connects with `kubeconfig` if given, or else with the context that `join` used.

        Returns None if that context is unknown or does not reach the cluster.
        """
        if kubeconfig:
            return self.connect(kubeconfig)
        origin = marks.annotations(self.secret) if self.secret else {}
        if self.cluster and self.cluster.id and (context := origin.get(credentials.JOINED_FROM)):
            path = origin.get(credentials.JOINED_WITH, self.settings.kubeconfig)
            with suppress(KubeferryError):
                return self.connect(Kubeconfig.find(path, context))
        return None

    def joined_as_other(self, seen_id: str) -> Cluster | None:
        return first_registration(self.name, seen_id, self._registered)

    def check(self, seen_id: str, role: str, labels: Mapping[str, str]) -> None:
        """Raises if the cluster cannot be joined under this name. Writes nothing.

        `seen_id` is empty if the cluster's ID is not known yet.
        """
        name, cluster, where = self.name, self.cluster, f"on {self.hub.name}"
        if seen_id and (first := self.joined_as_other(seen_id)):
            raise BadInput(f"this cluster is already joined as {first.name} {where}; unjoin that")
        if cluster and marks.is_terminating(cluster.obj):
            raise BadInput(f"{name} is being unjoined {where}; finish with `kubeferry unjoin`")
        if cluster and cluster.spec.role != role:
            raise BadInput(f"{name} is a {cluster.spec.role} {where}; unjoin it first")
        secret = self.hub.get(self.own_secret)
        if secret and credentials.JOINED_FROM not in marks.annotations(secret):
            path = self.own_secret.path
            raise BadInput(f"Secret {path} {where} was not made by `join`; choose another name")
        if not cluster:
            self.hub.create(self.key, self._manifest({"role": role}, labels), dry_run=True)

    def check_schema(self, spec: Object) -> None:
        """Raises if the hub's CRD lacks one of these fields, which it would silently drop."""
        try:
            self.hub.apply(self.key, self._manifest(spec, {}), dry_run=True)
        except UnknownFields:
            raise BadInput(
                "the hub's CRDs are too old for this; run `kubeferry install`, or upgrade the chart"
            ) from None

    def store(self, kubeconfig: Kubeconfig, annotations: Mapping[str, str]) -> None:
        data = {"kubeconfig": credentials.encoded(kubeconfig)}
        secret = new_object(self.own_secret, "Secret", data=data)
        secret["metadata"]["annotations"] = annotations
        stored = self.hub.apply(self.own_secret, secret)
        # An apply keeps the annotation that a renewal patched in. Remove it, because these
        # credentials must not be renewed.
        if credentials.RENEW_AFTER in marks.annotations(stored).keys() - annotations.keys():
            no_renewal = {"annotations": {credentials.RENEW_AFTER: None}}
            self.hub.patch(self.own_secret, {"metadata": no_renewal})

    def store_token(
        self, admin: Client, account: Key, kubeconfig: Kubeconfig, annotations: Mapping[str, str]
    ) -> None:
        """Stores `kubeconfig` with a new token for `account`, unless the stored token is valid."""
        if not self._stored_token_is_valid(admin, account, kubeconfig):
            user, renew_after = credentials.issue_token(admin, account, self.settings)
            renewal = {credentials.RENEW_AFTER: renew_after}
            stored = replace(kubeconfig, user=user)
            try_credentials(admin, stored, is_issued=True)
            self.store(stored, {**annotations, **renewal})

    def replace_token(self, admin: Client, account: Key) -> Object:
        """Replaces the stored token with a new one for `account`. Returns the kubeconfig user."""
        assert self.cluster
        user, renew_after = credentials.issue_token(admin, account, self.settings)
        kubeconfig = replace(self.stored_kubeconfig(), user=user)
        while True:
            # A worker may renew the token at the same moment.
            with suppress(Conflict):
                secret = credentials.read_secret(self.hub, self.cluster)
                credentials.replace_kubeconfig(
                    self.hub, self.cluster, secret, kubeconfig, renew_after
                )
                return user

    def register(
        self, spec: Object, labels: Mapping[str, str], status: Object | None = None
    ) -> None:
        manifest = self._manifest(spec, labels)
        if self.cluster:
            self.hub.patch(self.key, manifest)
        else:
            # A peer's rights must be revoked even if no worker has seen it yet.
            manifest["metadata"]["finalizers"] = (
                [marks.FINALIZER] if spec.get("role") == "Peer" else []
            )
            self.hub.create(self.key, manifest)
        if status:
            self.hub.patch_status(self.key, {"status": status})

    def deregister(self, withdraw: bool, revoke: Callable[[], None] = lambda: None) -> None:
        """Deletes the RemoteCluster, and then calls `revoke`.

        With `withdraw`, the finalizer stays until a worker has pruned the copies. Otherwise the
        finalizer is removed here, and the copies stay.
        """
        change = {"spec": {"deletionPolicy": "Delete" if withdraw else "Orphan"}}
        while True:
            # A worker may set or remove the same finalizer at the same moment.
            with suppress(Conflict):
                with suppress(NotFound):
                    obj = self.hub.patch(self.key, change)
                    if withdraw:
                        set_finalizer(self.hub, self.key, obj, True)
                    self.hub.delete(self.key, {"uid": obj["metadata"]["uid"]})
                    revoke()
                    if not withdraw and (left := self.hub.get(self.key)):
                        set_finalizer(self.hub, self.key, left, False)
                return

    def keep_for_agent(self, is_kept: bool) -> None:
        """Sets or removes a finalizer. `serve` disconnects an agent that has no RemoteCluster."""
        while True:
            with suppress(Conflict):
                with suppress(NotFound):
                    if obj := self.hub.get(self.key):
                        set_finalizer(self.hub, self.key, obj, is_kept, marks.AGENT_FINALIZER)
                return

    def delete_secret(self) -> None:
        if self.secret and self.secret_is_ours:
            key = Key.of(HUB, SECRETS, self.secret)
            self.hub.delete(key, {"uid": self.secret["metadata"]["uid"]})

    def _manifest(self, spec: Object, labels: Mapping[str, str]) -> Object:
        reference = {"secretRef": {"name": self.name, "key": "kubeconfig"}}
        manifest = new_object(self.key, REMOTE_CLUSTER.name, spec=reference | spec)
        manifest["metadata"]["labels"] = dict(labels)
        return manifest

    def _stored_token_is_valid(self, admin: Client, account: Key, wanted: Kubeconfig) -> bool:
        """Returns whether the stored kubeconfig is as wanted, works, and is not due for renewal."""
        secret = self.hub.get(self.own_secret)
        if not secret or credentials.RENEW_AFTER not in marks.annotations(secret):
            return False
        with suppress(KubeferryError):
            stored = credentials.stored_kubeconfig(secret, "kubeconfig", self.settings)
            # Compare UIDs, because a server accepts a deleted ServiceAccount's token for a few
            # seconds.
            if credentials.account_uid(stored) != (admin.get(account) or {})["metadata"]["uid"]:
                return False
            # Try the token at the admin's address: the stored address may work only from the hub.
            cluster_id(Client(replace(admin.kubeconfig, user=stored.user), self.name))
            is_as_wanted = stored == replace(wanted, user=stored.user)
            return is_as_wanted and not credentials.is_renewal_due(secret)
        return False
