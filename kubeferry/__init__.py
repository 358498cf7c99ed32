"""kubeferry keeps Kubernetes objects in step across clusters.

Its public surface is its commands, settings, kinds and Celery tasks. The modules are private.
"""
