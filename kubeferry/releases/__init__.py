"""Decides which revision and how many replicas each cluster gets.

The logic is pure, and is given the time. Only `revisions.load` reads, through a reader that it is
given. `workers/controllers/release/` runs the logic and stores the result in the policy's status,
and the Propagation syncer renders that.
"""
