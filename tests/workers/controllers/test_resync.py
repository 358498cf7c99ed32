"""What a resync costs a cluster that has an agent."""

import pytest

from kubeferry.apis.settings import Settings
from kubeferry.state.broker import create_app
from tests.support.objects import CONFIGMAPS, configmap, propagation
from workers.jobs import resync


@pytest.mark.parametrize(("seconds", "turns"), [(600, 4), (3600, 4), (86400, 1)])
def test_an_agents_cluster_has_its_turn_every_six_hours_or_at_every_resync(seconds, turns):
    for name in ("shop-1", "shop-2"):
        due = [resync.is_agent_due(name, now, seconds) for now in range(0, 86400, seconds)]
        assert sum(due) == turns


@pytest.mark.parametrize(
    ("by_beat", "is_due", "is_listed"),
    [(True, False, False), (True, True, True), (False, False, True)],
)
def test_only_the_periodic_resync_spares_it(controllers, monkeypatch, by_beat, is_due, is_listed):
    controllers.edit_cluster("eu", {"spec": {"connection": "Agent"}})
    controllers.apply(configmap("shop"), propagation("shop", CONFIGMAPS))
    monkeypatch.setattr(resync, "is_agent_due", lambda *_: is_due)
    schedule = create_app(Settings()).conf.beat_schedule["resync"]
    controllers.forget_requests()
    controllers.resync(**schedule["kwargs"] if by_beat else {})
    asked = {name: bool(controllers.clusters[name].requests) for name in ("eu", "us")}
    assert asked == {"eu": is_listed, "us": True}
