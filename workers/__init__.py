"""Does the work: the Celery tasks, the reconcile loop, status and Events. Private."""
