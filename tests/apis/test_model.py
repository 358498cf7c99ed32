from kubeferry.apis.rollout import Failure, HistoryEntry, Phase, Pin, RolloutStatus


def test_a_status_reads_back_as_validation_would_read_it():
    pin = Pin(name="eu", revision=0, spent=1.5, checks={"a": "1"}, was_unhealthy=False)
    entry = HistoryEntry(
        revision=1, id="i", digest="d", created="c", failure=Failure(cluster="eu", message="no")
    )
    state = RolloutStatus(phase=Phase.PAUSED, pins=(pin,), history=(entry,), approved=("prod",))
    stored = state.dump()
    assert RolloutStatus.from_status(stored | {"later": 1}) == RolloutStatus.load(stored) == state
    assert stored["pins"][0].keys().isdisjoint({"since", "rollbackTo"})
