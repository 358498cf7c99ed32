"""Propagation and ClusterPropagation: copies selected objects of the hub to selected members.

A Propagation selects in its own namespace, and a ClusterPropagation anywhere. `types` has both
kinds, and `syncer` puts the parts together:

- What is placed: `contents`, from `selection`, `manifests` and `dependencies`.
- Into which namespaces: `namespaces`.
- What a copy contains: `rendering`, with `overrides` (and its `images`, `env` and `variables`).
- Which revision a cluster gets: `release`, with `capture`.
- How many replicas it gets: `splitting`, `division`, `autoscalers` and `share_rendering`.
- What the engine is told: `declaration`, `copies` and `keeping`.
- What is written first: `order`.
- Whether a copy is healthy: `health`, `hub_rules` and `source_status`.
- What guards against bad edits and leaks: `typos`, `removals` and `secrecy`.
"""
