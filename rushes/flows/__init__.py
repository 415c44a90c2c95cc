"""The flow language, and the functions that flows call."""
