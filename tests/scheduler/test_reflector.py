"""Watches that go silent, expire or are refused."""

import threading
from contextlib import closing
from itertools import pairwise

import pytest

from kubeferry.apis.selectors import Scope
from kubeferry.core.backoff import backoff
from kubeferry.core.keys import CONFIGMAPS
from kubeferry.handlers.base import EventHandler
from kubeferry.kube.client import Client
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.state.copies.index import GONE
from scheduler import reflector
from tests.support.scripted import SILENCE, ScriptedServer, status
from tests.support.waiting import eventually

HASTE = 100


class Recorder(EventHandler):
    def __init__(self, client, cluster):
        super().__init__(None, Scope(cluster, CONFIGMAPS))
        self._client, self._keys = client, frozenset()
        self.outages, self.losses = [], 0

    @property
    def names(self):
        return {key.name for key in self._keys}

    def client(self):
        return self._client

    def handle(self, observations, lane):
        gone = {each.key for each in observations if each.fingerprint == GONE}
        self._keys = (self._keys | {each.key for each in observations}) - gone

    def known(self):
        return self._keys

    def on_outage(self, began):
        self.outages.append(began)

    def on_cluster_lost(self):
        self.losses += 1


@pytest.fixture
def server(tls):
    with closing(ScriptedServer(tls.folder)) as running:
        yield running


@pytest.fixture
def waits(monkeypatch):
    """The waits that were chosen, of which only a fraction is spent."""
    chosen = []

    def hasty(*arguments):
        chosen.append(backoff(*arguments))
        return chosen[-1] / HASTE

    monkeypatch.setattr(reflector, "backoff", hasty)
    return chosen


@pytest.fixture
def watch(server, waits, loop, request, tls):
    reflectors = reflector.Reflectors(loop)

    def start(timeout=10, user=None, cluster="hub"):
        kubeconfig = Kubeconfig(tls.cluster(server), user or {"token": "t"})
        handler = Recorder(Client(kubeconfig, "the hub", timeout), cluster)
        request.addfinalizer(reflectors.start("configmaps", handler).cancel)
        return handler

    return start


def asked(server, count):
    eventually(lambda: len(server.requests) >= count)
    return [f"{verb} {version}".strip() for verb, version, _ in server.requests[:count]]


def test_a_watch_that_stays_open_and_silent_is_opened_again(server, watch, monkeypatch):
    monkeypatch.setattr(reflector, "_SHORTEST_SECONDS", 1)
    server.names = ["old"]
    handler = watch(timeout=0.5)
    assert asked(server, 2) == ["list", "watch 10"]
    server.names, server.version = ["new"], 20
    eventually(lambda: handler.names == {"new"})
    eventually(lambda: server.requests[-1][:2] == ("watch", "20"))


@pytest.mark.parametrize("expiry", [410, [("ERROR", status(410))]], ids=["reply", "event"])
def test_after_a_410_all_is_listed_again_and_deletions_are_noticed(server, watch, expiry):
    server.names = ["kept"]
    server.watches += [[("ADDED", server.item("deleted in the gap"))], expiry]
    handler = watch()
    assert asked(server, 5) == ["list", "watch 10", "watch 10", "list", "watch 10"]
    assert handler.names == {"kept"}


def test_a_watch_that_ends_goes_on_from_its_bookmark(server, watch):
    server.watches.append([("BOOKMARK", {"metadata": {"resourceVersion": "15"}})])
    watch()
    assert asked(server, 3) == ["list", "watch 10", "watch 15"]


def test_a_version_from_the_future_is_given_up(server, watch):
    server.watches += [[("BOOKMARK", {"metadata": {"resourceVersion": "99"}})], []]
    watch()
    assert asked(server, 6)[2:] == ["watch 99", "list", "list", "watch 10"]


@pytest.mark.parametrize(("code", "longest"), [(403, 10), (404, 4)])
def test_a_refused_watch_backs_off_and_recovers(server, watch, waits, code, longest):
    server.names, server.list_status = ["conf"], code
    handler = watch()
    asked(server, 8)
    server.list_status = 200
    eventually(lambda: handler.outages == [True, False])
    assert handler.names == {"conf"}
    assert waits[0] < 1
    assert longest / 2 < waits[6] <= max(waits) <= longest
    times = [when for _, _, when in server.requests[:8]]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert all(gap >= wait / HASTE for gap, wait in zip(gaps, waits, strict=False))


@pytest.mark.parametrize("code", [410, 429, 500])
def test_a_watch_that_opens_only_to_fail_backs_off_until_one_works(server, watch, waits, code):
    failure = ("ERROR", status(code))
    server.watches += [*[[failure]] * 5, [("ADDED", server.item("conf")), failure], SILENCE]
    watch()
    eventually(lambda: len(waits) == 6)
    assert waits[4] > 8 * waits[0]
    assert waits[5] < 2 * waits[0]


def test_a_member_that_stops_answering_is_reported_once_for_all_its_watches(server, watch):
    handlers = [watch(cluster="edge") for _ in range(3)]
    asked(server, 6)
    assert not any(each.losses for each in handlers)
    server.list_status = 503
    server.closing.set()
    asked(server, 24)
    assert sum(each.losses for each in handlers) == 1


def test_a_token_file_that_was_rotated_is_read_again(server, watch, waits, tmp_path):
    path = tmp_path / "token"
    path.write_text("old")
    server.token, server.list_status = "old", 500
    handler = watch(user={"tokenFile": str(path)})
    asked(server, 1)
    path.write_text("new")
    server.token = "new"
    server.names, server.list_status = ["conf"], 200
    # Sooner than the file would be read again in any case.
    assert eventually(lambda: handler.names, seconds=10) == {"conf"}


def test_a_throttled_watch_goes_on_without_a_new_list(server, watch):
    bookmark = ("BOOKMARK", {"metadata": {"resourceVersion": "15"}})
    server.watches += [429, [bookmark, ("ERROR", status(429))]]
    watch()
    assert asked(server, 4) == ["list", "watch 10", "watch 10", "watch 15"]


def own_threads():
    """The scripted server has a thread for each connection."""
    return sum("process_request" not in each.name for each in threading.enumerate())


def test_open_watches_need_no_threads(server, watch):
    before = own_threads()
    for _ in range(100):
        watch()
    eventually(lambda: sum(verb == "watch" for verb, _, _ in server.requests) == 100)
    # A few idle threads are kept for later calls.
    eventually(lambda: own_threads() < before + 10)


def test_a_handler_that_hangs_holds_up_no_other_watch(server, watch, monkeypatch):
    entered, may_end = threading.Event(), threading.Event()

    def hang(_handler, _events):
        entered.set()
        may_end.wait()

    server.watches += [[("ADDED", server.item(name))] for name in ("first", "second")]
    with monkeypatch.context() as patched:
        patched.setattr(Recorder, "handle_events", hang)
        watch()
        assert entered.wait(30)
    other = watch()
    eventually(lambda: other.names == {"second"})
    may_end.set()


@pytest.mark.parametrize(
    ("cluster", "watches", "least"),
    [("eu", 10, 15), ("eu", 400, 100), ("eu", 5000, 150), ("hub", 5000, 15)],
)
def test_watches_on_members_last_longer_when_they_are_many(cluster, watches, least):
    assert least <= reflector.watch_seconds(cluster, watches) <= least * 4 / 3 + 1


def test_watches_through_an_agent_are_long_however_few_they_are():
    assert 900 <= reflector.watch_seconds("edge", 1, has_agent=True) <= 1200
