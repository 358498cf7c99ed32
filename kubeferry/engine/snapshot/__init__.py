"""Loads the hub's policies and clusters as they are at one moment.

Plans are made from a cached snapshot, so that a reconcile need not list the policies. After a
change, only the affected policies are compiled again. Before a copy is deleted, its policies are
read live.
"""
