"""Decides which revision and how many replicas each cluster gets.

The logic is pure, and is given the time. `workers/controllers/release/` runs it and stores the
result in the policy's status, and the Propagation syncer renders it.
"""
