"""The `agent` process. It runs on small machines, so it imports little."""
