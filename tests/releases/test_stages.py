"""A model test: whatever happens, no stage gets a revision that an earlier one has not passed."""

import random
from dataclasses import replace

import pytest

from kubeferry.apis.rollout import HistoryEntry, Phase, RolloutSpec, RolloutStatus
from kubeferry.releases import history, stages
from kubeferry.releases.decisions import ClusterState

STAGES = ("canary", "early", "late")
SOAK = 20
SPEC = RolloutSpec.load(
    {
        "stages": [
            {
                "name": "canary",
                "clusterSelector": {"matchLabels": {"stage": "canary"}},
                "soakSeconds": SOAK,
            },
            {
                "name": "early",
                "clusterSelector": {"matchLabels": {"stage": "early"}},
                "maxConcurrent": 1,
                "approval": True,
            },
        ],
        "progressDeadlineSeconds": 200,
    }
)
HEALTHY, STARTING = (
    ClusterState(has_copies=True),
    ClusterState(is_in_sync=False, is_healthy=False, has_lapsed=True),
)
MOODS = [HEALTHY] * 30 + [
    STARTING,
    replace(HEALTHY, unavailable_reason="down"),
    replace(STARTING, is_degraded=True),
]


class World:
    def __init__(self, seed):
        self.random, self.now, self.approval = random.Random(seed), 1000, ""
        self.state = RolloutStatus()
        self.labels = {f"c{n}": {"stage": STAGES[n % 3]} for n in range(6)}
        self.seen = dict.fromkeys(self.labels, STARTING)
        #: By cluster and revision: since when it has been healthy, and whether it has been so for
        #: long enough.
        self.healthy_since, self.proven, self.approved = {}, set(), set()
        self.phases = set()
        self.edit()

    def edit(self):
        number = self.state.revision + 1
        entry = HistoryEntry(revision=number, id=str(number), digest=str(number), created="then")
        self.state = history.trimmed(stages.start(self.state, entry), 2)

    def approve(self):
        self.approval = f"early@{self.state.revision}"
        self.approved.add(self.state.revision)

    def disturb(self):
        name, roll = f"c{self.random.randrange(8)}", self.random.random()
        if roll < 0.02:
            self.edit()
        elif roll < 0.15:
            self.approve()
        elif roll < 0.18:
            self.state = stages.retry(self.state)
        elif roll < 0.19 and not self.state.why_not_undo(target := self.state.undo_target()):
            self.state = stages.undo(self.state, target)
        elif roll < 0.23 and not self.labels.pop(name, None):
            self.labels[name] = {"stage": self.random.choice(STAGES)}

    def tick(self, moods):
        self.now += 7
        pins = {pin.name: pin.revision for pin in self.state.pins}
        self.seen = {
            name: self.random.choice(moods) if name in pins else STARTING for name in self.labels
        }
        for name, cluster in self.seen.items():
            if not cluster.is_done:
                self.healthy_since.pop((name, pins.get(name)), None)
                continue
            since = self.healthy_since.setdefault((name, pins[name]), self.now)
            if self.labels[name]["stage"] != "canary" or self.now - since >= SOAK:
                self.proven.add((name, pins[name]))
        situation = stages.Situation(
            SPEC, self.now, self.labels, self.seen, self.random.random() < 0.9, self.approval
        )
        before, self.state = self.state, stages.step(self.state, situation)
        self.phases.add(self.state.phase)
        self.check(before, pins)

    def check(self, before, earlier):
        state = self.state
        moved = [pin for pin in state.pins if earlier.get(pin.name) != pin.revision]
        for pin in (each for each in moved if each.revision != before.stable_revision):
            assert pin.revision == state.revision
            stage = STAGES.index(self.labels[pin.name]["stage"])
            ahead = [name for name, it in self.labels.items() if STAGES.index(it["stage"]) < stage]
            assert all((name, pin.revision) in self.proven for name in ahead)
            if STAGES[stage] == "early":
                assert pin.revision in self.approved
                assert len(moved) == 1
        if state.stable_revision != before.stable_revision:
            assert all((name, state.revision) in self.proven for name in self.labels)
        assert all(state.entry(pin.revision) for pin in state.pins)
        assert RolloutStatus.load(state.dump()) == state


@pytest.mark.parametrize("seed", range(12))
def test_no_stage_is_skipped_and_a_good_revision_completes(seed):
    world = World(seed)
    for _ in range(400):
        world.disturb()
        world.tick(MOODS)
    assert {Phase.SOAKING, Phase.PROGRESSING} <= world.phases
    world.labels["c9"] = {"stage": "late"}
    world.edit()
    world.approve()
    for _ in range(40):
        world.tick([HEALTHY])
    assert world.state.phase == Phase.COMPLETE
