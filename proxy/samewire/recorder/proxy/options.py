"""Sets what recording needs of mitmproxy's own options and modes, under mitmdump and in `samewire record` alike."""

import re
import ssl
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from mitmproxy import ctx, flowfilter, version

from samewire import tls
from samewire.model.errors import Unverified
from samewire.recorder.exchange_writer import origin_of
from samewire.recorder.proxy.patches import HTTP2_IS_SAFE
from samewire.settings import Dependency, RecordSettings

_ON_THE_ANSWER = re.compile(r"(?:^|[\s!&|(])(~(?:a|c|e|s|bs|hs|ts))\b")


def adjust_options(settings: RecordSettings) -> None:
    """Sets the options without which traffic would be missed, or a secret printed."""
    options = ctx.options
    options.connection_strategy = "lazy"  # or else no HTTP hook fires while the daemon is down
    options.http3 = False
    options.http2_ping_keepalive = 0  # a gRPC server ends a connection that pings it while a stream is silent
    if not HTTP2_IS_SAFE:
        options.http2 = False
    if "flow_detail" in options:
        options.flow_detail = 0  # mitmdump prints whole URLs
    if settings.keep_host:
        options.keep_host_header = True
    if settings.ca or settings.client_cert:
        tls.client_context(settings.ca, settings.client_cert)  # mitmproxy would find a bad file only at the first use
    if settings.client_cert:
        options.client_certs = str(settings.client_cert)
    if settings.ca:
        _trust(settings.ca)


def _trust(ca: Path) -> None:
    ctx.options.ssl_verify_upstream_trusted_ca = str(ca)
    # That replaces mitmproxy's public roots, which a dependency may need: the system's stand in for them.
    if not ctx.options.ssl_verify_upstream_trusted_confdir:
        ctx.options.ssl_verify_upstream_trusted_confdir = ssl.get_default_verify_paths().capath


def notices() -> Iterator[str]:
    """Yields what the operator should know about the options in force."""
    if not HTTP2_IS_SAFE:
        yield f"HTTP/2 is off over TLS, where mitmproxy {version.VERSION} is not safe for it; clients use HTTP/1.1"
    if ctx.options.ssl_insecure:
        yield "ssl_insecure is set: the certificates of servers are not verified"


def origin_in(url: str) -> str:
    """Returns a URL's origin. mitmproxy refuses a URL with a path, and paths pass through unchanged anyway."""
    parts = urlsplit(url)
    if "@" in parts.netloc:
        raise Unverified("a URL to record must not hold a user or password: clients send their own")
    return origin_of(parts.scheme, parts.netloc)


def dependency_modes(dependencies: Iterable[Dependency]) -> dict[str, str]:
    """Returns mitmproxy's mode for each dependency, with the origin that it stands for: none for an HTTP proxy."""
    modes = {}
    for host, port, url in dependencies:
        if url:
            modes[f"reverse:{origin_in(url)}@{host}:{port}"] = origin_in(url)
        else:
            modes[f"regular@{host}:{port}"] = ""
    return modes


def parse_filter(expression: str) -> flowfilter.TFilter | None:
    """Parses `--filter`, which is one of mitmproxy's filter expressions. An empty one gives None."""
    if not expression:
        return None
    if late := _ON_THE_ANSWER.search(expression):
        raise Unverified(f"the filter sees a request before it is answered, so it cannot use {late[1]}")
    try:
        return flowfilter.parse(expression)
    except (ValueError, RecursionError):
        raise Unverified("the filter is not a mitmproxy filter expression, such as '!~u /health'") from None
