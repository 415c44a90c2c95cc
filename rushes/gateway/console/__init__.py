"""The review console: static pages, and the few routes that they need beyond /v1."""
