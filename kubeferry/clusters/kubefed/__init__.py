"""Setting a hub up for KubeFed's manifests, and taking over its clusters."""
