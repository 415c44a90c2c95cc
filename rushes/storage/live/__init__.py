"""Filling a source from a live stream."""
