"""Real gateways and agents in one background loop. Only the login is replaced."""

import asyncio
import socket
import threading
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import uvloop
from starlette.responses import PlainTextResponse

from kubeferry.agent import process
from kubeferry.apis.settings import Settings
from kubeferry.core.addresses import split_address
from kubeferry.core.errors import BadInput
from kubeferry.core.ports import LOOPBACK
from kubeferry.server.gateway.gateway import Gateway
from kubeferry.server.listening import listen, tls_context
from kubeferry.server.running import Server
from kubeferry.state.agents.directory import AgentDirectory
from kubeferry.tunnel.gateway_url import GatewayUrl
from kubeferry.tunnel.http_connect import Credentials
from tests.support.queue import Rig
from tests.support.waiting import PATIENCE, eventually


def password_of(cluster):
    return f"password of {cluster}"


class OpenAdmission:
    """Admits an agent as whichever cluster it names."""

    has_agents = True

    def __init__(self):
        self.admitted = []
        self.start = self.stop = lambda: None
        self.release = self.admitted.remove

    async def admit(self, messages):
        if not (cluster := (await messages.receive()).get("cluster")):
            raise BadInput("no cluster")
        await messages.send({})
        self.admitted.append(SimpleNamespace(cluster=cluster, revoked=asyncio.Event()))
        return self.admitted[-1]

    def accepts(self, cluster, password):
        return password == password_of(cluster)


class NamingLogin:
    def __init__(self, cluster, url, port):
        self.cluster, self.url, self.api_server = cluster, url, (LOOPBACK, port)
        self.logins = 0

    async def gateway(self):
        return self.url

    async def log_in(self, messages):
        await messages.send({"cluster": self.cluster})
        await messages.receive()
        self.logins += 1


class Replica:
    def __init__(self, rig, is_tls):
        self._rig, self.admission = rig, OpenAdmission()
        self._gateway = Gateway(listen(f"{LOOPBACK}:0", ""), self.admission, rig.directory)
        self.address = self._gateway.address
        listener, folder = listen(f"{LOOPBACK}:0", ""), rig.tls.folder
        self.port = listener.getsockname()[1]
        scheme = "https" if is_tls else "http"
        self.url = GatewayUrl(
            f"{scheme}://{LOOPBACK}:{self.port}", (folder / "tls.crt").read_text()
        )
        files = Settings(
            server_tls_cert_file=str(folder / "tls.crt"),
            server_tls_key_file=str(folder / "tls.key"),
        )
        tls = tls_context(files) if is_tls else None
        self._server = Server(PlainTextResponse("page"), tls, self._gateway)
        self._server.config.lifespan = "off"
        self._serving = rig.start(self._server.serve([listener]))
        eventually(lambda: self._server.started)

    def holds(self, cluster):
        return any(each.cluster == cluster for each in self.admission.admitted)

    def stop(self):
        self._server.should_exit = True
        self._serving.result(PATIENCE)


class Tunnels:
    def __init__(self, redis, tls):
        self.queue, self.tls = Rig(redis), tls
        self.directory = AgentDirectory(self.queue.store)
        self.loop = uvloop.new_event_loop()
        #: What would have been logged as a traceback.
        self.faults = []
        self.loop.set_exception_handler(lambda _, context: self.faults.append(context))
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self.cleanup = ExitStack()
        #: Stands in for the API server. A test accepts its connections itself.
        self.far_end = self.cleanup.enter_context(socket.create_server((LOOPBACK, 0)))
        self.far_end.settimeout(PATIENCE)

    def start(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def run(self, coroutine):
        return self.start(coroutine).result(PATIENCE)

    def replica(self, is_tls=True):
        replica = Replica(self, is_tls)
        self.cleanup.callback(replica.stop)
        return replica

    def agent(self, replica, cluster="edge", port=0, url=None):
        """Returns the agent's login, once Redis has its record. `running.cancel()` stops it."""
        login = NamingLogin(cluster, url or replica.url, port or self.far_end.getsockname()[1])
        login.running = self.start(process.stay_connected(login))
        self.cleanup.callback(login.running.cancel)
        eventually(lambda: login.logins and self.holder(cluster) == replica.address)
        return login

    def holder(self, cluster):
        location = self.directory.locate(cluster)
        return "" if location.is_awaited else location.gateway

    def send(self, address, data):
        client = socket.create_connection(split_address(address), PATIENCE)
        client.sendall(data)
        return self.cleanup.enter_context(client)

    def ask(self, address, cluster="edge", password=None, target="api:443"):
        header = Credentials(cluster, password_of(cluster) if password is None else password).header
        request = f"CONNECT {target} HTTP/1.1\r\nProxy-Authorization: {header}\r\n\r\n"
        return self.send(address, request.encode())

    def connect(self, address, **request):
        """Returns both ends of a connection through the tunnel."""
        client = self.ask(address, **request)
        assert status_of(client) == 200
        server = self.cleanup.enter_context(self.far_end.accept()[0])
        server.settimeout(PATIENCE)
        return client, server

    def close(self):
        self.cleanup.close()
        self.run(_cancel_others())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


async def _cancel_others():
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for each in others:
        each.cancel()
    await asyncio.gather(*others, return_exceptions=True)


def status_of(client):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        byte = client.recv(1)
        assert byte, head
        head += byte
    return int(head.split()[1])


def read_to_end(connection):
    parts = []
    with suppress(ConnectionResetError):
        while part := connection.recv(2**20):
            parts.append(part)
    return b"".join(parts)


def echoes(client, server):
    client.sendall(b"?")
    server.sendall(server.recv(1))
    return client.recv(1) == b"?"
