"""kubeferry keeps Kubernetes objects in sync across clusters.

Policies on one cluster, the hub, say which objects (sources) are copied to which other clusters.
The commands, settings, kinds and Celery tasks are public. The Python modules are private.
"""
