"""The interpreter of flows."""
