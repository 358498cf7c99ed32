"""Real API servers and Redis on loopback, without Docker or root."""
