"""What Kubernetes types mean: their health, references, local fields and Pod templates."""
