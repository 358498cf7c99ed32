"""The release controller: it decides what each cluster of a Propagation gets next.

It runs within the policy's reconcile, because its decisions are stored in that policy's status.
`observations` gathers the facts, and `rollout` and `shares` pass them to `kubeferry.releases`.
"""
