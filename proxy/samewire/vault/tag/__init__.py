"""Puts tags in the place of the secrets that were found. `redacting` runs the whole work on one event."""
