"""Rushes: takes an upload to a reviewed, published stream."""
