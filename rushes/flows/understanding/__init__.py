"""The built-in functions that look at an asset and listen to it."""
