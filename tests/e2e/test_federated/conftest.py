"""KubeFed's manifests, on a hub that has never had KubeFed."""

from itertools import product

import pytest

from kubeferry.apis.marks import HUB_LABEL
from kubeferry.modes.federated.manifests import DEFAULT_TYPES
from tests.support import kubefed
from tests.support.kubefed import (
    MANAGED,
    federated_namespace,
    propagates,
)


@pytest.fixture(scope="package", autouse=True)
def installed(installation, eu, us):
    installation.cli("install", "--kubefed")
    installation.cli("status", "--wait")
    yield
    kubefed.uninstall(installation)
    # Its copies stay, and a later installation would find them without their sources.
    for member, served in product((eu, us), DEFAULT_TYPES):
        kind = {"apiVersion": served.gvr.api_version, "kind": served.kind}
        for copy in member.list(kind, f"{MANAGED}=true"):
            member.label(copy, **{HUB_LABEL: None})


@pytest.fixture
def fns(ferry, hub, ns):
    """A namespace that is federated to every member."""
    propagates(hub, hub.create(federated_namespace(ns)), eu=None, us=None)
    return ns
