"""What both ends of the connection between an agent and `serve` share."""
