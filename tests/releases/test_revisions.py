from types import SimpleNamespace

from kubeferry.apis.rollout import HistoryEntry
from kubeferry.engine.snapshot.context import HubReader
from kubeferry.releases import revisions

POLICY = "Propagation/shop/web"


def test_a_preview_reads_a_revision_whose_secrets_are_not_restored_yet():
    entry = HistoryEntry(revision=1, id="abc", digest="", created="", change="")
    secrets = revisions.as_secrets(POLICY, entry, {"sources": []})
    assumed = {revisions.key_of(each).id: each for each in secrets}
    empty_hub = SimpleNamespace(get=lambda _: None, list=lambda *_: ())
    found = revisions.load(HubReader(empty_hub, assumed), POLICY, ["abc"])
    assert found["abc"].content == {"sources": []}
