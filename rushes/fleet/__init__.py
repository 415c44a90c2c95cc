"""What the workers can do."""
