"""Which gateway holds each cluster's agent."""
