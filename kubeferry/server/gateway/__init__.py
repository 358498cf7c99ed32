"""Accepts agents, and relays the connections of kubeferry's processes through them."""
