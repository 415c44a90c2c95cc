"""Checking recorded runs against this code. `testing` is for users' own test suites."""
