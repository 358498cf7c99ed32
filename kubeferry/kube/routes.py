"""Chooses each request's endpoint, which a redirect or an agent's reconnection can change."""

from dataclasses import replace

from kubeferry.kube.endpoint import Endpoint
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.tunnel import Tunnel, not_connected


class Routes:
    """The last endpoint of each sort is kept, so that its connections are used again."""

    def __init__(self, kubeconfig: Kubeconfig, name: str) -> None:
        self._kubeconfig = kubeconfig
        self._name = name
        #: As the kubeconfig describes it, without a gateway.
        self.server = Endpoint(kubeconfig)
        self._redirected = self._tunnelled = "", self.server

    def find(self) -> Endpoint:
        """It may block, to look up the gateway of a cluster that has an agent."""
        if not (tunnel := self._kubeconfig.tunnel):
            return self.server
        gateways = tunnel.gateways
        if not (address := gateways.cached(self._name) or gateways.find(self._name)):
            raise not_connected(self._name)
        return self._through(tunnel, address)

    def cached(self) -> Endpoint | None:
        """Like `find`, but returns None rather than block."""
        if not (tunnel := self._kubeconfig.tunnel):
            return self.server
        address = tunnel.gateways.cached(self._name)
        return self._through(tunnel, address) if address else None

    def redirected(self, first: Endpoint, origin: str) -> Endpoint:
        """Returns where a request to `first` goes next. Raises BadField."""
        # An agent connects to one address only.
        if not origin or self._kubeconfig.tunnel:
            return first
        known_origin, endpoint = self._redirected
        if origin != known_origin:
            cluster = self._kubeconfig.cluster | {"server": origin}
            endpoint = Endpoint(replace(self._kubeconfig, cluster=cluster))
            self._redirected = origin, endpoint
        return endpoint

    def _through(self, tunnel: Tunnel, address: str) -> Endpoint:
        known_address, endpoint = self._tunnelled
        if address != known_address:
            endpoint = Endpoint(self._kubeconfig, tunnel.proxy(self._name, address))
            self._tunnelled = address, endpoint
        return endpoint
