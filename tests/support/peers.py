"""The two sides of a peering."""

from tests.support.objects import (
    manifest,
    offer,
    remote_cluster,
    replicated,
    replication,
)

GROUP = "market.example.com"
RBAC = "rbac.authorization.k8s.io/v1"
OFFERS = replicated(GROUP)


class Side:
    """One hub, and its registration of the other."""

    def __init__(self, installation, peer):
        self.ferry, self.hub, self.peer = installation, installation.hub, peer
        self.registration = remote_cluster(peer)
        self.namespace = f"kubeferry-peer-{peer}"
        self.policy = replication("offers", OFFERS, clusters=[peer])

    def offer(self, name):
        return offer(GROUP, self.namespace, self.peer, name)

    def enters(self, phase):
        self.hub.awaits(self.registration, lambda live: live["status"]["peering"]["phase"] == phase)

    def bindings(self):
        found = self.hub.list(manifest(RBAC, "RoleBinding", self.namespace, ""))
        return {each["metadata"]["name"].removeprefix("kubeferry-") for each in found}

    def set(self, **directions):
        self.ferry.edit(self.registration, peering=directions)


def join(here, there):
    words = ("join", here.peer, "--role=peer", "--member-context=spare", f"--as={there.peer}")
    return here.ferry.cli(*words)


def send(sender, receiver, name):
    """Returns the source, and its copy once it has arrived."""
    source = sender.hub.create(sender.offer(name))
    return source, receiver.hub.awaits(receiver.offer(name))
