"""Each scenario has a sandbox of its own, and yields its figures."""
