"""The queue and the broker both reach Redis over TLS and through Sentinel."""

from contextlib import closing
from dataclasses import replace

import pytest
from kombu import pools

from kubeferry.apis.settings import Settings
from kubeferry.app import open_store
from kubeferry.core.ports import LOOPBACK, free_port, listens
from kubeferry.fleet import check
from kubeferry.sandbox import binaries, credentials
from kubeferry.sandbox.processes import Processes
from kubeferry.state.broker import BROKER_QUEUE
from kubeferry.state.connection import QueueUnavailable, connect
from kubeferry.state.queue.request import Lane
from kubeferry.state.queue.workqueue import WorkQueue
from tests.support.queue import key
from tests.support.sentinel import GuardedRedis


@pytest.fixture
def start(tmp_path):
    processes = Processes(tmp_path)

    def starting(port, lines, *flags):
        (tmp_path / f"{port}.conf").write_text("\n".join([f"bind {LOOPBACK}", *lines, ""]))
        processes.start(str(port), [binaries.find("redis-server"), f"{port}.conf", *flags])
        processes.wait_until(lambda: listens(port), "Redis")

    yield starting
    processes.close()


def tasks_after_a_mark(url):
    settings = Settings.load({"KUBEFERRY_REDIS_URL": url})
    WorkQueue(open_store(settings)).enqueue([key()], Lane.LIVE)
    return connect(settings).llen(BROKER_QUEUE)


def test_tls_is_verified(start, tmp_path):
    port = free_port()
    credentials.write_certificate(tmp_path / "crt", credentials.write_key(tmp_path / "key"))
    files = ["tls-cert-file crt", "tls-key-file key", "tls-auth-clients no"]
    start(port, ["port 0", f"tls-port {port}", *files])
    # Another database for the good URL, or Celery would reuse its connection for the bad one.
    url = f"rediss://{LOOPBACK}:{port}"
    assert tasks_after_a_mark(f"{url}/1?ssl_ca_certs={tmp_path}/crt") == 1
    with pytest.raises(QueueUnavailable, match="certificate verify failed"):
        open_store(Settings(redis_url=url)).send("any", {})
    with pytest.raises(QueueUnavailable, match="certificate verify failed"):
        tasks_after_a_mark(url)


def test_sentinel_names_the_master(start):
    master, sentinel = free_port(), free_port()
    start(master, [f"port {master}", "requirepass pw"])
    monitor = [f"sentinel monitor mymaster {LOOPBACK} {master} 1", "sentinel auth-pass mymaster pw"]
    start(sentinel, [f"port {sentinel}", *monitor], "--sentinel")
    urls = (f"sentinel://:pw@{LOOPBACK}:{port}/2" for port in (free_port(), sentinel))
    assert tasks_after_a_mark(";".join(urls)) == 1


def test_sentinels_may_have_tls_and_a_user_of_their_own(tmp_path):
    def send(**changes):
        settings = replace(Settings.load(redis.environment), **changes)
        # Celery would reuse a connection that an earlier app has left in the pool.
        pools.reset()
        return open_store(settings).send("any", {})

    def ping(**changes):
        with open_store(replace(Settings.load(redis.environment), **changes)).session() as client:
            return client.ping()

    with closing(Processes(tmp_path)) as processes:
        redis = GuardedRedis(processes, secured=True)
        for use in (send, ping):
            assert use()
            for change, said in [
                ({"redis_sentinel_password": "wr0ng"}, "AuthenticationError"),
                ({"redis_url": redis.url.partition("?")[0]}, "certificate verify failed"),
            ]:
                with pytest.raises(QueueUnavailable, match=said) as caught:
                    use(**change)
                assert "KUBEFERRY_REDIS_SENTINEL" in str(caught.value)
                for hidden in ("wr0ng", "ConnectionPool", *redis.passwords):
                    assert hidden not in str(caught.value)
        assert redis.master.llen(BROKER_QUEUE) == 1


def test_hundreds_of_threads_can_use_redis_at_once():
    pool = connect(Settings(redis_url="redis://127.0.0.1:1/0")).connection_pool
    assert len([pool.make_connection() for _ in range(500)]) == 500


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ([], None),
        (["user default on nopass ~* &* +@all -@scripting"], "does not run kubeferry's scripts"),
        # Only the keys that a script declares are checked before it starts.
        (["user default on nopass ~celery* &* +@all"], "does not run kubeferry's scripts"),
        (["replicaof {loopback} {unused}"], "read only replica"),
        (["cluster-enabled yes", "cluster-port {unused}"], "it is a Redis Cluster"),
    ],
)
def test_check_fails_on_a_redis_that_answers_but_refuses_the_scripts(start, tmp_path, lines, said):
    port = free_port()
    start(port, [f"port {port}", *(x.format(loopback=LOOPBACK, unused=free_port()) for x in lines)])
    settings = Settings(redis_url=f"redis://{LOOPBACK}:{port}", kubeconfig=f"{tmp_path}/none")
    finding = next(each for each in check.run(settings) if each.check == "Redis")
    if said:
        assert finding.result == check.FAILED
        assert said in finding.message
    else:
        assert finding.result == check.OK
        assert connect(settings).dbsize() == 0
