"""Decides when: watch producers, due retries and the beat schedule. Private."""
