"""Reads bodies, and the texts nested in them.

A `Document` gives a text's values in two forms: a tree, to compare them, and fields, which say where each value stands
so that it can be replaced. Redaction, carrying and comparison choose the format through one table, in `formats.py`.
"""
