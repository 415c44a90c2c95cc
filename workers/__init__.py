"""The processes: workers, the local stack and the entry point of the command."""
