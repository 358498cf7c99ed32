"""Reconciles one RemoteCluster: its finalizer, its health and token, and a peer's rights."""
