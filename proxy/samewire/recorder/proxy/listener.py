"""Knows what one of mitmproxy's listeners is for: the steps of clients, or the daemon's calls to a dependency."""

from mitmproxy import ctx, http
from mitmproxy.flowfilter import TFilter
from mitmproxy.net.http import url
from mitmproxy.proxy.mode_specs import ProxyMode, ReverseMode

from samewire.events import Event, Request, Sender
from samewire.recorder.proxy.host_warnings import HostWarnings, LinkFinder
from samewire.recorder.recording import Recording


class Listener:
    """What all flows of one listener have in common."""

    client: Sender  # the side that makes the requests
    server: Sender
    server_name: str  # for messages

    def wants(self, flow: http.HTTPFlow) -> bool:
        """Returns whether a request is to be recorded."""
        return True

    def watch(self, event: Event, flow: http.HTTPFlow) -> None:
        """Warns if a plain event shows that traffic will break, or will go round the recorder."""


class StepListener(Listener):
    """Where clients connect."""

    client, server, server_name = "peer", "daemon", "the daemon"

    def __init__(self, recording: Recording, mode: ProxyMode, wanted: TFilter | None, keep_host_flag: str) -> None:
        self._wanted = wanted
        self._warnings: HostWarnings | None = None
        if isinstance(mode, ReverseMode) and not ctx.options.keep_host_header:
            self._warnings = HostWarnings(recording, url.hostport(mode.scheme, *mode.address), keep_host_flag)

    def wants(self, flow: http.HTTPFlow) -> bool:
        return not self._wanted or bool(self._wanted(flow))

    def watch(self, event: Event, flow: http.HTTPFlow) -> None:
        if not self._warnings:
            return
        if isinstance(event, Request):
            self._warnings.check_request(event, flow.client_conn.sockname[1])
        elif event.sender == self.server:
            self._warnings.check_answer(event)


class CallListener(Listener):
    """Where the daemon connects. It stands for one origin, or as an HTTP proxy for any."""

    client, server, server_name = "daemon", "peer", "a dependency"

    def __init__(self, recording: Recording, origin: str) -> None:
        self._recording, self._origin = recording, origin
        self._links = LinkFinder(origin.partition("://")[2]) if origin else None

    def watch(self, event: Event, flow: http.HTTPFlow) -> None:
        if self._links and event.sender == self.server and self._links.finds_first_link_in(event):
            self._recording.warn_once(
                f"an answer from {self._origin} links to it directly; a call that follows the link goes round the "
                "listener and is not recorded (--dependency HOST:PORT, as an HTTP proxy, sees those too)"
            )
