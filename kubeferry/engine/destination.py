"""Carries out one key's plan on one cluster: writes the wanted copies and prunes the others."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from kubeferry.apis.records import Cause, Outcome, Record
from kubeferry.core.keys import Key
from kubeferry.engine.changes import WriteOptions
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.removal import remove
from kubeferry.engine.results import Result
from kubeferry.engine.shares import push_share
from kubeferry.engine.syncing import CopySync

# If a key has more copies than this on one cluster, they are written in parallel.
_FEW_COPIES = 16


class Destination:
    """One cluster's part of a plan. `records` says what is known of the key's existing copies."""

    def __init__(self, plan: Plan, cluster: str, records: Mapping[Key, Record]) -> None:
        self._plan = plan
        self._records = {key.id: record for key, record in records.items()}
        self._wanted = [
            CopySync(plan, each, self._records.get(each.desired.target.id))
            for each in plan.copies_on(cluster)
        ]
        unwanted = {key.id: (key, record) for key, record in records.items()}
        for target_id, (policy, deletion) in plan.deletions.items():
            unwanted[target_id] = deletion.target, Record(policy.ref)
        self._unwanted = [
            (key, record)
            for key, record in unwanted.values()
            if key.cluster == cluster and key.id not in plan.copies
        ]

    @property
    def needs_requests(self) -> bool:
        """Whether `run` would send any request to the cluster."""
        return bool(self._unwanted) or any(
            each.needs_requests or each.may_need_share for each in self._wanted
        )

    def run(self, options: WriteOptions) -> list[Result]:
        jobs = [
            *(partial(each.run, options) for each in self._wanted),
            *(partial(remove, self._plan, key, record, options) for key, record in self._unwanted),
        ]
        if len(jobs) <= _FEW_COPIES:
            return [push_share(self._plan, job(), options) for job in jobs]
        with ThreadPoolExecutor(self._plan.snapshot.settings.cluster_concurrency) as pool:
            return list(pool.map(lambda job: push_share(self._plan, job(), options), jobs))

    def skip(self, why: Outcome) -> list[Result]:
        """Returns results without contacting the cluster. Out-of-sync copies report `why`."""
        unpruned = replace(why, cause=Cause.PRUNING)
        results = [
            Result(target, record.policy, self._records.get(target.id), {record.policy: unpruned})
            for target, record in self._unwanted
        ]
        return results + [each.skip(why) for each in self._wanted]
