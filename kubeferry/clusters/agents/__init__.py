"""Clusters that the hub reaches through an agent.

`record` is what the hub knows of an agent, and `manifest` what runs in its cluster. `joining` and
`rotating` are the steps of `join --agent` and `rotate`. `removal` ends the use of an agent.
"""
