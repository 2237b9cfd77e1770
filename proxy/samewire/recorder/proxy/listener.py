"""What one of mitmproxy's listeners is for: the steps of clients, or the daemon's calls to a dependency.

A reverse listener puts the server's own name in the Host header, and warns of what goes wrong because of that.
No warning quotes traffic.
"""

import re
from collections.abc import Callable
from urllib.parse import urlsplit

from mitmproxy.flowfilter import TFilter

from samewire.events import Event, Request, Sender
from samewire.model.literals import holds

# How a signature lists what it covers: AWS Signature V4 and its relatives, and both kinds of HTTP message signature.
_SIGNS_HOST = re.compile(
    r"""(?ix) signed-?headers=(?:[\w-]+(?:;|%3b))*host(?![\w-])
    | \bheaders="(?:[^"\s]+\s)*host[\s"]
    | [(\s]"(?:@authority|@target-uri|host)"[\s);]"""
)
_SIGNATURE_HEADERS = ("authorization", "signature", "signature-input")


class Listener:
    """What all flows of one listener have in common. `host` is what it changes Host to, if it does."""

    client: Sender  # the side that makes the requests
    server: Sender
    server_name: str  # for messages
    filter: TFilter | None = None  # which requests are recorded

    def __init__(self, warn_once: Callable[[str], None], host: str, link_warning: str) -> None:
        self._warn_once, self._host, self._link_warning = warn_once, host, link_warning
        self._link = re.compile(rf"/\\?/{re.escape(host)}(?![\w-]|[.:]\w)")  # JSON may escape its slashes
        self._seeks_link = bool(host)  # until it has found one

    def watch(self, event: Event, port: int) -> None:
        """Warns if a plain event shows that traffic will break, or go round the recorder, which listens on `port`."""
        if self._seeks_link and event.sender == self.server:
            texts = self._untranslated(event)
            if any(holds(text, self._host) and self._link.search(text) for text in texts):
                self._seeks_link = False
                self._warn_once(self._link_warning)

    def _untranslated(self, event: Event) -> list[str]:
        """Returns the texts in which a link reaches the client as the server wrote it."""
        return [event.body, *(value for _, value in event.headers)]


class CallListener(Listener):
    """Where the daemon connects. It stands for one origin, or as an HTTP proxy for any."""

    client, server, server_name = "daemon", "peer", "a dependency"

    def __init__(self, warn_once: Callable[[str], None], origin: str) -> None:
        link_warning = (
            f"an answer from {origin} links to it directly; a call that follows the link goes round the "
            "listener and is not recorded (--dependency HOST:PORT, as an HTTP proxy, sees those too)"
        )
        super().__init__(warn_once, origin.partition("://")[2], link_warning)


class StepListener(Listener):
    """Where clients connect. `flag` is how the operator asks to keep the client's own Host."""

    client, server, server_name = "peer", "daemon", "the daemon"

    def __init__(self, warn_once: Callable[[str], None], host: str, flag: str, filter: TFilter | None = None) -> None:
        self.filter, self._advice = filter, f"{flag} passes on the client's own Host"
        link_warning = (
            f"an answer's body links to {host} directly; a client that follows it goes round the "
            f"recorder and is not recorded ({self._advice})"
        )
        super().__init__(warn_once, host, link_warning)

    def watch(self, event: Event, port: int) -> None:
        super().watch(event, port)
        if not self._host or not isinstance(event, Request):
            return
        if _names_the_recorder(event, "origin", port):
            self._warn_of_host("Origin no longer matches", "a check against forged requests may answer 403")
        if _names_the_recorder(event, "destination", port):
            self._warn_of_host("Destination no longer matches", "a WebDAV server refuses such a COPY or MOVE")
        if _signs_host(event):
            self._warn_of_host("signature covers", "the daemon will probably refuse it")

    def _untranslated(self, event: Event) -> list[str]:
        return [event.body]

    def _warn_of_host(self, cause: str, effect: str) -> None:
        changed = f"its Host, which the recorder changed to {self._host}"
        self._warn_once(f"a request's {cause} {changed}; {effect} ({self._advice})")


def _names_the_recorder(request: Request, header: str, listen_port: int) -> bool:
    """Returns whether the URL in a header is the recorder's."""
    url = request.header(header)
    if "://" not in url:
        return False
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return False
    if parts.netloc == request.header("host"):
        return False
    return port == listen_port or request.header("sec-fetch-site") == "same-origin"


def _signs_host(request: Request) -> bool:
    return any(map(_SIGNS_HOST.search, [*request.header_values(*_SIGNATURE_HEADERS), request.query]))
