"""Talks to API servers. No HTTP status is seen outside this package."""
