"""Builds custom resources for the tables of health tests."""

from kubeferry.core.keys import Object


def resource(kind_and_group: str, status: object = None, **more: object) -> Object:
    """`kind_and_group` is written as `Certificate.cert-manager.io`."""
    kind, _, group = kind_and_group.partition(".")
    obj = {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": "a", "generation": 1}}
    return obj | ({} if status is None else {"status": status}) | more


def conditions(*written: str, **fields: object) -> Object:
    """Returns a status. A condition is written as `Ready=False`, then a reason and a message."""
    listed = []
    for each in written:
        name, _, rest = each.partition("=")
        parts = zip(("status", "reason", "message"), rest.split(" ", 2), strict=False)
        listed.append({"type": name, **dict(parts)})
    return {"conditions": listed, **fields}
