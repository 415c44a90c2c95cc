"""Objects: a small interface over a folder or S3, and what Rushes keeps in it."""
