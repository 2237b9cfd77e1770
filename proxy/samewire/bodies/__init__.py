"""Bytes <-> values. Redaction, carrying and comparison all open a body through `layers`, so they see the same."""
