"""What a connection through the tunnel does with its bytes, by each of the ways in."""

import random
import select
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubeferry.kube.tunnel import Refusal
from kubeferry.tunnel import session
from tests.support.tunnel import echoes, read_to_end, status_of
from tests.support.waiting import eventually

# Far more than the windows and the kernel's buffers on the way can hold.
TOO_MUCH = 128 * 2**20


@pytest.fixture(params=["worker", "command, forwarded"])
def address(request, tunnels, replica, laptop):
    tunnels.agent(replica)
    if request.param == "worker":
        return replica.address
    return laptop(tunnels.replica().url).find("edge")


def send_until_stalled(sender):
    sent, block = 0, bytes(2**16)
    while select.select([], [sender], [], 0.2)[1]:
        sent += sender.send(block)
        assert sent < TOO_MUCH, "nothing holds the sender back"
    return sent


def test_all_bytes_arrive_in_order_before_the_end(tunnels, address):
    def send_and_close(sender, data):
        sender.sendall(data)
        sender.close()

    sizes = (0, 1, 16_385, session.WINDOW_BYTES, 3_000_000)
    pairs = [tunnels.connect(address)[::step] for _ in sizes for step in (1, -1)]
    sent = [random.randbytes(size) for size in sizes for _ in range(2)]
    with ThreadPoolExecutor(2 * len(pairs)) as pool:
        for (sender, _), data in zip(pairs, sent, strict=True):
            pool.submit(send_and_close, sender, data)
        received = list(pool.map(read_to_end, (reader for _, reader in pairs)))
    assert list(map(len, received)) == list(map(len, sent))
    assert received == sent


def test_a_stalled_reader_holds_back_its_own_sender_and_no_other(tunnels, address):
    stalled = [tunnels.connect(address)[::step] for step in (1, -1)]
    sizes = [send_until_stalled(sender) for sender, _ in stalled]

    assert echoes(*tunnels.connect(address))

    for (sender, reader), size in zip(stalled, sizes, strict=True):
        sender.close()
        assert len(read_to_end(reader)) == size


def test_the_agent_connects_to_its_api_server_whatever_the_target(tunnels, replica):
    tunnels.agent(replica)
    assert echoes(*tunnels.connect(replica.address, target=f"127.0.0.1:{replica.port}"))


def test_streams_are_limited_and_each_frees_its_place(tunnels, replica, monkeypatch):
    monkeypatch.setattr(session, "MOST_STREAMS", 2)
    tunnels.agent(replica)
    first, (client, server) = (tunnels.connect(replica.address) for _ in range(2))
    assert status_of(tunnels.ask(replica.address)) == Refusal.TOO_MANY

    # Data that the client has not read must not keep its stream open.
    send_until_stalled(server)
    client.shutdown(socket.SHUT_WR)
    eventually(lambda: status_of(tunnels.ask(replica.address)) == 200)
    assert echoes(*first)


def test_streams_end_with_the_agents_connection(tunnels, replica):
    agent = tunnels.agent(replica)
    client, server = tunnels.connect(replica.address)
    agent.running.cancel()
    assert read_to_end(client) == read_to_end(server) == b""
