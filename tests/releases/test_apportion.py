from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from kubeferry.releases.apportion import Candidate, apportion

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
bounds = st.tuples(
    st.integers(0, 5), st.integers(0, 4), st.none() | st.integers(4, 20), st.booleans()
)
fleets = st.lists(bounds, min_size=1, max_size=6).map(
    lambda rows: tuple(Candidate(f"c{number}", *row) for number, row in enumerate(rows))
)


@seeded
@given(fleets, st.integers(0, 60))
def test_shares_add_up_and_keep_their_bounds(fleet, total):
    shares = apportion(total, fleet, "web")
    assert sum(shares.values()) == min(
        total, sum(total if it.most is None else it.most for it in fleet)
    )
    usable = [each for each in fleet if not each.is_last_resort]
    if total >= sum(each.least for each in usable):
        assert all(shares[each.name] >= each.least for each in usable)
    assert all(each.most is None or shares[each.name] <= each.most for each in fleet)


@seeded
@given(fleets, st.integers(0, 60))
def test_neither_a_higher_total_nor_a_lost_cluster_lowers_a_share(fleet, total):
    shares = apportion(total, fleet, "web")
    for other in (apportion(total + 1, fleet, "web"), apportion(total, fleet[1:], "web")):
        assert all(other[name] >= shares[name] for name in other)


def test_websters_method_and_standbys():
    fleet = (Candidate("a", 53), Candidate("b", 24), Candidate("c", 23))
    assert apportion(7, fleet, "web") == {"a": 3, "b": 2, "c": 2}
    fleet = (Candidate("a", most=4), Candidate("standby", 0))
    assert [apportion(total, fleet, "web")["standby"] for total in (4, 6)] == [0, 2]


def test_ties_favour_no_cluster():
    fleet = tuple(map(Candidate, "abc"))
    wins = sum((Counter(apportion(1, fleet, f"web-{n}")) for n in range(300)), Counter())
    assert all(70 < wins[name] < 130 for name in "abc")
