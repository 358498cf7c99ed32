"""One module for each verb, with a click command named `command`. Near-identical verbs share one.

A command imports the API client and Celery inside its function, so that help and completion stay
fast. A command's docstring is its help text.
"""
