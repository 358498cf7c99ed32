"""What a cluster's steps lead to."""

from dataclasses import dataclass

from kubeferry.releases.procedure import Procedure


@dataclass(frozen=True)
class Target:
    """What one cluster is to run."""

    cluster: str
    procedure: Procedure
    #: A digest of everything that the cluster gets. When it changes, the steps start again.
    content: str
    #: A digest of the manifests, with the cluster's overrides. When it changes, the hooks run.
    manifests: str
    revision: int | None = None
    is_rollback: bool = False
    #: A digest of the policy's request to retry, if it has one.
    retry: str = ""
    #: A window or a dependency may stop it. It then always takes Preflight, so that the status
    #: records whether it has begun.
    may_wait: bool = False
