from kubeferry.clusters.hub import connect_hub
from kubeferry.fleet import following
from kubeferry.fleet.narrowing import Narrowing


def test_the_first_report_lists_each_kind_once(controllers, monkeypatch):
    listed, list_kind = [], following.list_kind

    def counted(hub, kind, *more):
        listed.append(kind.name)
        return list_kind(hub, kind, *more)

    monkeypatch.setattr(following, "list_kind", counted)
    report = next(following.follow(connect_hub(controllers._settings), Narrowing()))
    assert report["clusters"]
    assert sorted(listed) == sorted(set(listed))
