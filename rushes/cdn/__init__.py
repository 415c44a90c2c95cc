"""Publishing to origins, and purging and warming the caches in front of them."""
