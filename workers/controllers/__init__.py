"""The controllers. A key names a source, a policy or a RemoteCluster, and each has a controller.

A controller reads what it needs from the hub, and returns jobs for the other clusters. The runtime
runs those. `dispatch.py` picks the controller.
"""
