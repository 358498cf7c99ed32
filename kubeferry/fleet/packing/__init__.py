"""The steps of `pack`: choose the objects, make the Secret, compare it with the hub's, write it."""
