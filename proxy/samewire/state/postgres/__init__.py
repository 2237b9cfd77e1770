"""PostgreSQL as a store. It needs a stock server and a role that may create databases.

`source.py` is the way in. This file imports nothing, since psycopg is an extra.
"""
