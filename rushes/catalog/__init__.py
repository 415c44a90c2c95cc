"""The lasting record of assets and keys, in SQLite or PostgreSQL."""
