"""Thin adapters from Temporal to the library."""
