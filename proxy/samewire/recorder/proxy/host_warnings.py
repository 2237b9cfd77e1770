"""Warns of what goes wrong because a reverse proxy puts the server's own name in the Host header."""

import re
from urllib.parse import urlsplit

from samewire.events import Event, Request
from samewire.model.literals import holds
from samewire.recorder.recording import Recording

# How a signature lists what it covers: AWS Signature V4 and its relatives, and both kinds of HTTP message signature.
_SIGNS_HOST = re.compile(
    r"""(?ix) signed-?headers=(?:[\w-]+(?:;|%3b))*host(?![\w-])
    | \bheaders="(?:[^"\s]+\s)*host[\s"]
    | [(\s]"(?:@authority|@target-uri|host)"[\s);]"""
)
_SIGNATURE_HEADERS = frozenset(("authorization", "signature", "signature-input"))


class HostWarnings:
    """Watches the traffic of one reverse listener for steps. Each warning is given once, and quotes no traffic."""

    def __init__(self, recording: Recording, upstream_host: str, flag: str) -> None:
        """`upstream_host` is what Host becomes. `flag` is how the operator asks to keep the client's own."""
        self._recording = recording
        self._host = upstream_host
        self._advice = f"{flag} passes on the client's own Host"
        self._links = LinkFinder(upstream_host)

    def check_request(self, request: Request, listen_port: int) -> None:
        if _names_the_recorder(request, "origin", listen_port):
            self._recording.warn_once(
                f"a request's Origin no longer matches its Host, which the recorder changed to {self._host}; "
                f"a check against forged requests may answer 403 ({self._advice})"
            )
        if _names_the_recorder(request, "destination", listen_port):
            self._recording.warn_once(
                f"a request's Destination no longer matches its Host, which the recorder changed to {self._host}; "
                f"a WebDAV server refuses such a COPY or MOVE ({self._advice})"
            )
        if _signs_host(request):
            self._recording.warn_once(
                f"a request's signature covers its Host, which the recorder changed to {self._host}; "
                f"the daemon will probably refuse it ({self._advice})"
            )

    def check_answer(self, answer: Event) -> None:
        if self._links.finds_first_link_in(answer):
            self._recording.warn_once(
                f"an answer links or redirects to {self._host} directly; a client that follows it goes round the "
                f"recorder and is not recorded ({self._advice})"
            )


class LinkFinder:
    """Looks for a link to one host, until it has found one."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._link = re.compile(rf"/\\?/{re.escape(host)}(?![\w-]|[.:]\w)")  # JSON may escape its slashes
        self._found = False

    def finds_first_link_in(self, event: Event) -> bool:
        if self._found:
            return False
        texts = (event.body, *(value for _, value in event.headers))
        self._found = any(holds(text, self._host) and self._link.search(text) for text in texts)
        return self._found


def _names_the_recorder(request: Request, header: str, listen_port: int) -> bool:
    """Returns whether the URL in a header is the recorder's. The client's own Host is gone before any hook runs."""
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
    texts = [value for name, value in request.headers if name.lower() in _SIGNATURE_HEADERS]
    return any(_SIGNS_HOST.search(text) for text in (*texts, request.target.partition("?")[2]))
