"""Clusters that the hub reaches through an agent.

`record` is what the hub knows of an agent, and `manifest` what runs in its cluster. `joining`,
`rotating` and `removal` are the agent's parts of `join`, `rotate` and `unjoin`.
"""
