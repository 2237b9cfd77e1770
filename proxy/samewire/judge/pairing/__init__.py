"""Decides which live event stands for which recorded one: within a step, a stream, or the daemon's own calls."""
