"""One service layer, and the faces on it."""
