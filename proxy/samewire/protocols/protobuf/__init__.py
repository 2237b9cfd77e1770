"""Turns a protobuf message into JSON text and back, without losing a field.

The rest of samewire then redacts, carries and compares it like any JSON. Importing any module here loads the protobuf
library, so callers import them only when they meet such traffic.
"""

RAW = "#bytes"  # the only key of a message that is left as it was
