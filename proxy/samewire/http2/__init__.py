"""HTTP/2 on the h2 library, for the transport, the listeners and the recorder's own questions.

Importing a module here loads h2, so callers do that only when they need it.
"""
