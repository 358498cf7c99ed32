"""Loads plug-ins, registers their modes beside the built-in ones, and contains their faults."""
