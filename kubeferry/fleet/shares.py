"""Puts a cluster's share of a split source into words."""

from kubeferry.core.keys import Object


def describe_share(share: Object, total: int) -> str:
    move = f", and is to have {share['target']}" if share["target"] != share["replicas"] else ""
    if "minReplicas" in share and share["replicas"]:
        bounds = f"{share['minReplicas']} to {share['replicas']} of at most {total}"
        return f"{bounds} replicas{move} ({share['reason']})"
    return f"{share['replicas']} of {total} replicas{move} ({share['reason']})"
