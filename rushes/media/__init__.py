"""Probe, plan, encode, verify and describe media. Knows no Temporal and no store."""
