"""Publishes the kubelet API's address, and keeps a port open for the hub and for each tenant."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from kubeferry.apis.kinds import Kind
from kubeferry.apis.kubelet import KUBELET_CONFIG, KUBELET_CONFIG_SCOPE, KubeletConfig
from kubeferry.apis.policy import Policy
from kubeferry.apis.selectors import Scope
from kubeferry.apis.settings import KUBELET_SERVING_SIGNER, Settings
from kubeferry.clusters.hub import new_object
from kubeferry.clusters.shared_ca import record_client_ca
from kubeferry.core.addresses import is_loopback
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import HUB
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.client import Client, conditional, unchanged
from kubeferry.kube.errors import Conflict, NotServed
from kubeferry.modes.reflection.types import REFLECTION
from kubeferry.modes.tenants.types import TENANT
from kubeferry.server.cache.reflector import Reflector
from kubeferry.server.kubelet.access import Access
from kubeferry.server.kubelet.certificates import ServingCertificate
from kubeferry.server.kubelet.listener import Listener
from kubeferry.server.kubelet.tls import Tls
from kubeferry.server.listening import listen
from kubeferry.telemetry import watchdog
from kubeferry.telemetry.logs import Outage

log = logging.getLogger(__name__)

_STEP_SECONDS = 0.5


def start(settings: Settings, hub: Client, snapshot: Callable[[], Snapshot]) -> None:
    """Without an address, it only withdraws the address that an earlier `serve` published."""
    is_on = bool(settings.kubelet_address)
    work = KubeletService(settings, hub, snapshot).run if is_on else partial(_withdraw, hub)
    threading.Thread(target=work, name="kubelet API", daemon=True).start()


def _withdraw(hub: Client) -> None:
    outage = Outage(log, "turning off the kubelet API")
    while True:
        try:
            if KubeletConfig.of(hub.get(KUBELET_CONFIG)).address:
                hub.patch(KUBELET_CONFIG, {"data": {"address": ""}})
                log.info("turned off the kubelet API, as --kubelet-address is not set")
            return
        except KubeferryError as error:
            outage.failed(error)
            time.sleep(10)


class KubeletService:
    def __init__(self, settings: Settings, hub: Client, snapshot: Callable[[], Snapshot]) -> None:
        self._settings, self._hub, self._snapshot = settings, hub, snapshot
        self._config = Reflector(hub, KUBELET_CONFIG_SCOPE, lambda configmap: configmap, ())
        self._tenants, self._reflections = self._follow(TENANT), self._follow(REFLECTION)
        self._has_published = self._is_superseded = False
        #: A deleted ConfigMap is restored with these, as the Nodes still name them.
        self._last_ports: Mapping[str, int] = {}
        self._listeners: dict[str, Listener] = {}

    def run(self) -> None:
        reflectors = self._config, self._tenants, self._reflections
        for each in reflectors:
            each.start()
        outage = Outage(log, "the kubelet API")
        with watchdog.expect_progress("the kubelet API", pauses=_STEP_SECONDS):
            while True:
                try:
                    if all(each.has_listed for each in reflectors):
                        self.step()
                    outage.ended()
                except KubeferryError as error:
                    outage.failed(error)
                time.sleep(_STEP_SECONDS)
                watchdog.progress()

    def step(self) -> None:
        """Sends a request only if the ConfigMap has to change."""
        tenants = sorted(self._tenants.records, key=lambda each: each.precedence)
        clusters = [HUB, *(each.obj["spec"]["cluster"] for each in tenants)]
        ports = self._publish(clusters).ports
        self._listen({name: ports[name] for name in clusters if name in ports})
        if self._is_superseded:
            raise KubeferryError("another `serve` has published other settings; give all the same")
        if len(set(clusters)) > len(self._settings.kubelet_port_range):
            raise KubeferryError("there are more tenants than ports; widen --kubelet-ports")

    def _publish(self, clusters: list[str]) -> KubeletConfig:
        """Returns what the hub has stored, so that all replicas agree on whose a port is."""
        configmap = next(iter(self._config.records), None)
        stored, address = KubeletConfig.of(configmap), self._settings.kubelet_address
        available = self._settings.kubelet_port_range
        if configmap:
            self._last_ports = stored.ports
        wanted = KubeletConfig(address, self._last_ports).with_ports_for(clusters, available)
        fits_settings = stored.address == address and set(stored.ports.values()) <= set(available)
        # What a newer replica wrote is left alone, or two with different settings would fight.
        self._is_superseded = bool(configmap) and self._has_published and not fits_settings
        self._has_published |= fits_settings
        if wanted != stored and not self._is_superseded:
            body = new_object(KUBELET_CONFIG, "ConfigMap", data=wanted.data)
            with suppress(Conflict):
                if configmap:
                    self._hub.patch(KUBELET_CONFIG, conditional(body, unchanged(configmap)))
                else:
                    self._hub.create(KUBELET_CONFIG, body)
        return stored

    def _listen(self, ports: dict[str, int]) -> None:
        for name, listener in list(self._listeners.items()):
            if ports.get(name) != listener.port:
                self._listeners.pop(name).close()
        faults = []
        for name, port in ports.items():
            if name not in self._listeners and port in self._settings.kubelet_port_range:
                try:
                    self._open(name, port)
                except (KubeferryError, OSError) as error:
                    faults.append(f"no port is open for {name}: {error}")
        if faults:
            raise KubeferryError(faults[0])

    def _open(self, cluster: str, port: int) -> None:
        address = self._settings.kubelet_address
        signer = self._settings.kubelet_signer if cluster == HUB else KUBELET_SERVING_SIGNER
        certificate = ServingCertificate(cluster, address, signer)
        tls = Tls(cluster, self._snapshot, certificate, partial(self._record_client_ca, cluster))
        access = Access(cluster, self._snapshot, self._policies)
        self._listeners[cluster] = Listener(_listen_for(address, port), tls, access)
        self._listeners[cluster].start()
        log.info("serving the kubelet API for %s at %s, port %d", cluster, address, port)

    def _record_client_ca(self, cluster: str, bundle: str) -> None:
        record_client_ca(self._hub, self._tenants.records, cluster, bundle)

    def _policies(self) -> list[Policy]:
        return [*self._reflections.records, *self._tenants.records]

    def _follow(self, kind: Kind) -> Reflector[Policy]:
        return Reflector(self._hub, Scope(HUB, kind.gvr), partial(Policy, kind), (NotServed,))


def _listen_for(address: str, port: int) -> socket.socket:
    """Listens on all interfaces, as the address is usually a Service's and not the Pod's."""
    if is_loopback(address):
        return listen(f"{address}:{port}", "--kubelet-ports")
    if socket.has_dualstack_ipv6():
        return listen(f"[::]:{port}", "--kubelet-ports", is_dual_stack=True)
    return listen(f"0.0.0.0:{port}", "--kubelet-ports")
