"""Finds the secrets in one event. `search` walks its values, and `screen` says which of them are worth decoding."""
