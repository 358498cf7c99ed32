"""Connects the hub to other clusters, and keeps their credentials working.

`hub` installs into the hub and reads its ID. `connections` caches a client for each cluster, built
from the Secret that `credentials` reads and renews. `identity` creates the ServiceAccount that
kubeferry uses in a member, and `permissions` checks its RBAC permissions. `join/` registers and
removes clusters, and `peering/` does the same between two hubs.

The commands and the workers share these steps, so each step is safe to repeat.
"""
