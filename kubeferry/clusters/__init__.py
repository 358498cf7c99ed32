"""Identity, credentials and health: repeatable steps that `join` and the workers share."""
