"""All that samewire changes inside mitmproxy, or knows of its internals.

`tests/recorder/test_patches.py` fails when one of the originals changes, and `pyproject.toml` allows only the versions
that it has seen.
"""

from samewire.recorder.proxy.patches import connections, http1, http2, master
from samewire.recorder.proxy.patches.connections import client_left, forget_connect_error, was_sent
from samewire.recorder.proxy.patches.http1 import clients_host
from samewire.recorder.proxy.patches.http2 import HTTP2_IS_SAFE, Http2Hooks, was_unseen
from samewire.recorder.proxy.patches.master import FixedAddons, LogFilter

__all__ = [
    "HTTP2_IS_SAFE",
    "FixedAddons",
    "Http2Hooks",
    "LogFilter",
    "apply",
    "client_left",
    "clients_host",
    "forget_connect_error",
    "was_sent",
    "was_unseen",
]


def apply() -> None:
    """Lets traffic pass that works without the recorder, and that mitmproxy would break where no hook can help."""
    connections.apply()
    http1.apply()
    http2.apply()
    master.apply()
