"""The secrets that were met so far: their ids, the forms in which they come back, and an index to find them by."""
