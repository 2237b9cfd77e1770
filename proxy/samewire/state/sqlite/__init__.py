"""SQLite files, alone or in a folder.

samewire never connects to a source or a copy, and puts no trigger in it. `mirror.py` reads the committed pages from
the files, `trees.py` tells which rows the changed pages hold, and `rows.py` compares those rows. `store.py` makes the
copies. SQLite's "Database File Format" describes the bytes.
"""
