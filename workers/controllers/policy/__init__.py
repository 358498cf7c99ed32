"""The policy controller. It enqueues a policy's sources and writes its status, but no copies.

`controller.py` has the steps, and `listing.py` enqueues the sources. `prune_guard.py` decides on
held copies, `footprint_cleanup.py` confirms that pruned copies are gone, and `status.py` writes the
status.
"""
