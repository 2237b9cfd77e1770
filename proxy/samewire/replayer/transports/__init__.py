"""The ways to reach a candidate. Each is a `Transport`, and `transport_for` chooses among them."""

from samewire.protocols import stdio
from samewire.protocols.codecs import Codecs
from samewire.replayer.processes import Launch
from samewire.replayer.transports.http import HttpTransport
from samewire.replayer.transports.interface import Pending, Transport
from samewire.replayer.transports.stdio import StdioTransport
from samewire.settings import ReplaySettings

__all__ = ["Pending", "Transport", "transport_for"]


def transport_for(settings: ReplaySettings, recorded_origin: str, codecs: Codecs, launch: Launch) -> Transport:
    """Returns the transport to `settings.target`. It opens nothing yet."""
    if recorded_origin == stdio.ORIGIN:
        return StdioTransport(settings, launch)
    return HttpTransport(settings.target, settings.ca, settings.timeout, codecs, settings.client_cert)
