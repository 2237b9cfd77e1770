"""SQLite files, alone or in a folder.

samewire never connects to a source or a copy, and puts no trigger in it, so the build meets no lock and no table
of ours. `mirror.py` reads the committed pages from the files, `trees.py` tells which rows the changed pages hold,
and `rows.py` compares those rows. `store.py` makes the copies. The format is https://sqlite.org/fileformat2.html.
"""
