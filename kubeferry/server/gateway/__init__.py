"""Accepts agents, and relays the connections of kubeferry's processes and commands through them.

    worker ──CONNECT──────────────────▶ gateway ◀──WebSocket── agent ──▶ API server
    command ──WebSocket──▶ any replica ──CONNECT──┘

TLS runs from the worker or command to the API server, so no gateway can read what it relays.
"""
