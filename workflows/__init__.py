"""What happens in which order. Deterministic, no I/O."""
