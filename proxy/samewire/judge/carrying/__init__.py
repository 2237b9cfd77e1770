"""What one target has given so far, and the rewriting of recorded requests with it."""
