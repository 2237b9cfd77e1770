"""Keeps the clients of a reverse listener with the recorder, by giving them its address in place of the daemon's.

The capture holds the daemon's side: a request is translated before it is recorded, and an answer afterwards.
Bodies are data, and pass unchanged. The exception is a daemon that names itself in its OAuth metadata (RFC 9728): a
client refuses that unless it names the address that the client called, so the rest of the login has to agree with it.
"""

import ipaddress
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

from mitmproxy import http

from samewire.bodies.compression import Inflater, Undecodable
from samewire.model.text import to_bytes, to_text
from samewire.recorder.exchange_writer import origin_of
from samewire.recorder.proxy.patches import clients_host

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_HOST = re.compile(r"(?P<name>[\w.-]+|\[[\da-fA-F:.]+\])(?P<port>:\d+)?", re.ASCII)
_MAX_DOCUMENT = 1 << 20  # bytes of metadata, or of a login page
_OAUTH_METADATA = "/.well-known/oauth-"  # of a protected resource, or of an authorization server
# It stands in for the latter. A client that begins here checks the issuer in an ID token, which cannot be translated.
_OPENID_METADATA = "/.well-known/openid-configuration"

# What stands before an address that a client follows.
_IN_HEADER = r'^|<|resource_metadata="'  # as in Location, Link and WWW-Authenticate
_IN_JSON = '"'
_IN_PAGE = r"""\b(?:href|action)=["']?"""


class Addresses:
    """Translates the traffic of one reverse listener. `daemon` is the origin that it stands for."""

    def __init__(self, daemon: str) -> None:
        self._daemon = daemon
        self._names = _names_of(daemon)
        self._oauth_name = ""  # the one of its names that the daemon gave in its OAuth metadata

    def translate_request_head(self, flow: http.HTTPFlow) -> None:
        """Makes what names the recorder name the daemon, as Host already does."""
        request, ours = flow.request, _recorders_origin(flow)
        if not ours:
            return
        if _is_surely_ours(flow):
            for name in ("origin", "referer", "destination"):
                if request.headers.get(name, "").startswith(ours):
                    request.headers[name] = _replaced(request.headers[name], "^", [ours], self._daemon)
        if self._oauth_name:
            request.path = _with_parameter(request.path, "resource", [ours], self._oauth_name)

    def translate_request_body(self, flow: http.HTTPFlow) -> None:
        """Lets a client ask for a token for the daemon (RFC 8707), where it names the recorder."""
        request = flow.request
        if self._oauth_name and request.raw_content and "x-www-form-urlencoded" in _type_of(request):
            form = to_text(request.raw_content)
            if (ours := _recorders_origin(flow)) and "content-encoding" not in request.headers:
                _set_body(request, form, _with_parameter(form, "resource", [ours], self._oauth_name))

    def translate_response_head(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        headers = flow.response.headers
        if not any(b"://" in value for _, value in headers.fields) or not (ours := _recorders_origin(flow)):
            return
        headers.fields = tuple(
            (name, value if name.lower() == b"set-cookie" else to_bytes(self._link(to_text(value), _IN_HEADER, ours)))
            for name, value in headers.fields
        )
        if self._oauth_name and "location" in headers:  # the client compares `iss` with the metadata (RFC 9207)
            headers["location"] = _with_parameter(headers["location"], "iss", self._names, ours)

    def needs_response_body(self, flow: http.HTTPFlow) -> bool:
        """Whether the body is OAuth metadata, or may be a page of the login."""
        assert flow.response
        kind, path = _type_of(flow.response), flow.request.path
        if "json" not in kind:
            return bool(self._oauth_name) and kind.startswith("text/html")
        return _OAUTH_METADATA in path or (bool(self._oauth_name) and _OPENID_METADATA in path)

    def translate_response_body(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        if not self.needs_response_body(flow) or not (ours := _recorders_origin(flow)):
            return
        text = _text_of(flow.response)
        if "json" not in _type_of(flow.response):
            _set_body(flow.response, text, self._link(text, _IN_PAGE, ours))
            return
        text = text.replace(":\\/\\/", "://")  # JSON may escape its slashes
        if named := re.search(_pattern(r'"(?:resource|issuer)"\s*:\s*"', self._names), text):
            self._oauth_name = named[2]
        if self._oauth_name:
            _set_body(flow.response, text, self._link(text, _IN_JSON, ours))

    def _link(self, text: str, before: str, ours: str) -> str:
        return _replaced(text, before, self._names, ours)


def _names_of(origin: str) -> list[str]:
    """Returns the origins by which a daemon may know itself: one on 127.0.0.1 often calls itself localhost."""
    scheme, _, authority = origin.partition("://")
    host = _HOST.fullmatch(authority)
    if not host or host["name"] not in _LOOPBACK:
        return [origin]
    return [f"{scheme}://{name}{host['port'] or ''}" for name in _LOOPBACK]


def _recorders_origin(flow: http.HTTPFlow) -> str:
    """Returns the origin that the client called, or nothing if its Host is no host and port."""
    host = clients_host(flow.request)
    return origin_of("https" if flow.client_conn.tls else "http", host) if _HOST.fullmatch(host) else ""


def _is_surely_ours(flow: http.HTTPFlow) -> bool:
    """Whether a page under the name that the client called must have come from the recorder.

    A foreign site can point its own name at us (DNS rebinding), and the daemon must still see that site's Origin.
    """
    name = re.sub(r":\d+\Z", "", clients_host(flow.request))
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return name == "localhost" or flow.client_conn.tls
    return True


def _pattern(before: str, origins: Iterable[str]) -> str:
    return rf"({before})({'|'.join(map(re.escape, origins))})(?![\w.:@-])"


def _replaced(text: str, before: str, origins: Iterable[str], new: str) -> str:
    return re.sub(_pattern(before, origins), lambda found: found[1] + new, text)


def _with_parameter(text: str, name: str, origins: Iterable[str], new: str) -> str:
    """Translates the URL in one parameter of a query or a form, and leaves the other bytes as they are."""

    def translated(found: re.Match[str]) -> str:
        url = unquote(found[2])
        changed = _replaced(url, "^", origins, new)
        return found[0] if changed == url else found[1] + quote(changed, safe="")

    return re.sub(rf"((?:^|[?&]){name}=)([^&#]*)", translated, text)


def _type_of(message: http.Message) -> str:
    return str(message.headers.get("content-type", "")).lower()


def _text_of(response: http.Response) -> str:
    """Returns a buffered body, decompressed, or nothing if it is too long or cannot be opened."""
    data = bytearray()
    try:
        inflater = Inflater(response.headers.get("content-encoding", ""))
        for piece in inflater.feed(response.raw_content or b""):
            data += piece
            if len(data) > _MAX_DOCUMENT:
                return ""
        inflater.finish()
    except Undecodable:
        return ""
    return to_text(bytes(data))


def _set_body(message: http.Message, old: str, new: str) -> None:
    if new != old:
        for name in ("content-encoding", "content-digest", "repr-digest", "content-md5"):
            message.headers.pop(name, None)
        message.content = to_bytes(new)
