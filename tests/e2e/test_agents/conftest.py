import pytest

from tests.support import objects
from tests.support.agent import Agent


@pytest.fixture
def join(ferry, served):
    """Joins a cluster with an agent, which is not started yet. The test may unjoin it itself."""
    agents = []

    def joined(member, name="edge", *flags):
        agents.append(Agent(ferry, member, name, *flags))
        return agents[-1]

    yield joined
    for each in reversed(agents):
        each.stop()
        if ferry.hub.get(each.registration) or ferry.hub.get(stored(each)):
            ferry.cli("unjoin", each.name, "--force", f"--member-context={each.member.name}")


def stored(agent):
    return objects.secret("kubeferry-system", agent.name)
