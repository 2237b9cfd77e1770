"""Parses `--filter`, which is one of mitmproxy's filter expressions."""

import re

from mitmproxy import flowfilter

from samewire.model.errors import Unverified

_ON_THE_ANSWER = re.compile(r"(?:^|[\s!&|(])(~(?:a|c|e|s|bs|hs|ts))\b")


def parse_filter(expression: str) -> flowfilter.TFilter | None:
    """Returns the filter, or None for an empty expression."""
    if not expression:
        return None
    if late := _ON_THE_ANSWER.search(expression):
        raise Unverified(f"the filter sees a request before it is answered, so it cannot use {late[1]}")
    try:
        return flowfilter.parse(expression)
    except (ValueError, RecursionError):
        raise Unverified("the filter is not a mitmproxy filter expression, such as '!~u /health'") from None
