"""A Redis master, its replica and a Sentinel, and the ways in which they fail."""

import secrets
import signal
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from kubeferry.core.ports import LOOPBACK, free_port
from kubeferry.sandbox import binaries, credentials

MASTER = "mymaster"
_TLS_FILES = {
    "ssl_ca_certs": "tls-ca-cert-file",
    "ssl_certfile": "tls-cert-file",
    "ssl_keyfile": "tls-key-file",
}


class GuardedRedis:
    def __init__(self, processes, secured=False):
        """If `secured`, all three take only TLS, and the Sentinel has a user of its own."""
        self._processes, self._running = processes, {}
        self._frozen = None
        self._password = secrets.token_hex(16)
        self._ports, port = (free_port(), free_port()), free_port()
        self.url = f"sentinel://:{self._password}@{LOOPBACK}:{port}/0"
        self._tls, login, access = {}, {}, []
        if secured:
            self._tls = _make_certificate(processes.log("redis"))
            self.url = f"{self.url.replace('sentinel', 'sentinels')}?{urlencode(self._tls)}"
            login = {"username": "ferry", "password": secrets.token_hex(16)}
            access = ["user default off", f"user ferry on >{login['password']} +@all &*"]
        self.environment = {"KUBEFERRY_REDIS_URL": self.url} | {
            f"KUBEFERRY_REDIS_SENTINEL_{name.upper()}": value for name, value in login.items()
        }
        self.passwords = [self._password, *filter(None, [login.get("password")])]
        self._clients = {each: self._client(each, password=self._password) for each in self._ports}
        self._sentinel = self._client(port, **login)
        first, second = self._ports
        self._start_node(first)
        self._start_node(second, follows=first)
        self._wait_until(lambda: self._is_linked(second), "the replica")
        settings = [
            f"sentinel monitor {MASTER} {LOOPBACK} {first} 1",
            f"sentinel auth-pass {MASTER} {self._password}",
            f"sentinel down-after-milliseconds {MASTER} 1500",
            f"sentinel failover-timeout {MASTER} 3000",
        ]
        self._start(port, settings + access, "--sentinel")
        self.await_health()

    @property
    def master(self):
        return self._clients[self._roles()[0]]

    @contextmanager
    def killed(self):
        """Both nodes, so that they come back empty."""
        self.mend()
        master, replica = self._roles()
        self._kill(replica, master)
        try:
            yield
        finally:
            self._start_node(master)
            self._start_node(replica, follows=master)
            self.await_health()

    def fail_over(self):
        self.mend()
        old, new = self._roles()
        self._kill(old)
        self._await_master(new)
        self._rejoin(old)

    def freeze_master(self):
        """As when its machine is lost: its connections stay open and silent, until `mend`."""
        self.mend()
        self._frozen, new = self._roles()
        self._running[self._frozen].send_signal(signal.SIGSTOP)
        self._await_master(new)

    def mend(self):
        if frozen := self._frozen:
            self._frozen = None
            self._kill(frozen)
            self._rejoin(frozen)

    def switch_over(self):
        """The old master takes writes for a while yet, loses them, and then refuses more."""
        self.mend()
        old, new = self._roles()
        self._wait_until(lambda: self._sentinel.execute_command("SENTINEL", "FAILOVER", MASTER))
        self._await_master(new)
        # Sentinel would do this too, but only some ten seconds later.
        self._clients[old].replicaof(LOOPBACK, new)
        self.await_health()

    def await_health(self):
        def is_healthy():
            master = self._sentinel.sentinel_master(MASTER)
            replicas = self._sentinel.sentinel_slaves(MASTER)
            flags = [each["flags"] for each in (master, *replicas)]
            return flags == ["master", "slave"] and self._is_linked(self._roles()[1])

        self._wait_until(is_healthy)

    def _rejoin(self, port):
        self._start_node(port, follows=self._roles()[0])
        self.await_health()

    def _roles(self):
        port = self._sentinel.sentinel_master(MASTER)["port"]
        return self._ports if port == self._ports[0] else self._ports[::-1]

    def _await_master(self, port):
        self._wait_until(lambda: self._roles()[0] == port, "the failover")

    def _is_linked(self, port):
        return self._clients[port].info("replication").get("master_link_status") == "up"

    def _wait_until(self, condition, what="Sentinel"):
        def holds():
            with suppress(RedisError):
                return condition()

        self._processes.wait_until(holds, what)

    def _start_node(self, port, follows=None):
        settings = ['save ""', "repl-diskless-sync-delay 0", "repl-diskless-load swapdb"]
        settings += [f"requirepass {self._password}", f"masterauth {self._password}"]
        settings += [f"dbfilename {secrets.token_hex(8)}.rdb"]
        self._start(port, settings + ([f"replicaof {LOOPBACK} {follows}"] if follows else []))
        self._wait_until(self._clients[port].ping, "Redis")

    def _start(self, port, settings, *flags):
        name = f"redis-{port}"
        path = self._processes.log(name).with_suffix(".conf")
        listening = [f"port {port}"]
        if self._tls:
            listening = ["port 0", f"tls-port {port}", "tls-replication yes"]
            listening += [f"{_TLS_FILES[name]} {file}" for name, file in self._tls.items()]
        path.write_text("\n".join([f"bind {LOOPBACK}", *listening, *settings, ""]))
        command = [binaries.find("redis-server"), path, *flags]
        self._running[port] = self._processes.start(name, command)

    def _kill(self, *ports):
        for port in ports:
            del self._running[port]
        self._processes.stop(*(f"redis-{port}" for port in ports), how=signal.SIGKILL)

    def _client(self, port, **login):
        options = {"decode_responses": True, "socket_timeout": 5, "retry": Retry(NoBackoff(), 0)}
        return Redis(LOOPBACK, port, ssl=bool(self._tls), **self._tls, **login, **options)


def _make_certificate(path):
    """One certificate serves as the authority, and for servers and clients alike."""
    certificate, key = path.with_suffix(".crt"), path.with_suffix(".key")
    credentials.write_certificate(certificate, credentials.write_key(key))
    return dict(zip(_TLS_FILES, map(str, (certificate, certificate, key)), strict=True))
