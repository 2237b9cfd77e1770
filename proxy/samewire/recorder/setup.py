"""What recording needs of mitmproxy's own options and modes, under mitmdump and in `samewire record` alike."""

import re
import ssl
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

from mitmproxy import ctx, flowfilter, version

from samewire.model.errors import Unverified
from samewire.recorder.entry import origin_of
from samewire.settings import Dependency, RecordSettings

# Before 12, an HTTP/2 client can smuggle a request to an HTTP/1 server (GHSA-847f-9342-265h).
HTTP2_IS_SAFE = int(version.VERSION.partition(".")[0]) >= 12
_ON_THE_ANSWER = re.compile(r"(?:^|[\s!&|(])(~(?:a|c|e|s|bs|hs|ts))\b")


def adjust_options(settings: RecordSettings) -> None:
    options = ctx.options
    options.connection_strategy = "lazy"  # or else no HTTP hook fires while the daemon is down
    options.http3 = False
    if not HTTP2_IS_SAFE:
        options.http2 = False
    if "flow_detail" in options:
        options.flow_detail = 0  # mitmdump prints whole URLs
    if settings.ca:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(settings.ca)
        except OSError as error:
            cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise Unverified(f"cannot use {settings.ca} as a CA: {cause}") from None
        options.ssl_verify_upstream_trusted_ca = str(settings.ca)
        # That replaces mitmproxy's public roots, which a dependency may need: the system's stand in for them.
        if not options.ssl_verify_upstream_trusted_confdir:
            options.ssl_verify_upstream_trusted_confdir = ssl.get_default_verify_paths().capath


def notices() -> Iterator[str]:
    if not HTTP2_IS_SAFE:
        yield f"HTTP/2 is off, since mitmproxy {version.VERSION} is not safe for it; clients fall back to HTTP/1.1"
    if ctx.options.ssl_insecure:
        yield "ssl_insecure is set: the certificates of servers are not verified"


def parse_filter(expression: str) -> flowfilter.TFilter | None:
    if not expression:
        return None
    if late := _ON_THE_ANSWER.search(expression):
        raise Unverified(f"the filter sees a request before it is answered, so it cannot use {late[1]}")
    try:
        return flowfilter.parse(expression)
    except (ValueError, RecursionError):
        raise Unverified("the filter is not a mitmproxy filter expression, such as '!~u /health'") from None


def origin_in(url: str) -> str:
    """mitmproxy refuses a URL with a path. Paths pass through unchanged, so only the origin matters."""
    parts = urlsplit(url)
    if "@" in parts.netloc:
        raise Unverified("a URL to record must not hold a user or password: clients send their own")
    return origin_of(parts.scheme, parts.netloc)


def listeners(dependencies: Iterable[Dependency]) -> dict[str, str]:
    """mitmproxy's mode for each dependency, with the origin that it stands for: none for an HTTP proxy."""
    modes = {}
    for host, port, url in dependencies:
        origin = url and origin_in(url)
        modes[f"{f'reverse:{origin}' if origin else 'regular'}@{host}:{port}"] = origin
    return modes
