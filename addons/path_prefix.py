"""An example for `samewire replay --script`: the new build serves under a path prefix that the old one did not have.

    PATH_PREFIX=/api/v2 samewire replay capture.jsonl --target URL --script "$(samewire addons path_prefix)"

It is an ordinary mitmproxy script, so `mitmdump -s` can run it too.
"""

import os

from mitmproxy import http

PREFIX = os.environ.get("PATH_PREFIX", "/v2").rstrip("/")


def request(flow: http.HTTPFlow) -> None:
    if not flow.request.path.startswith(f"{PREFIX}/"):  # a path from one of the new build's own links has it already
        flow.request.path = PREFIX + flow.request.path
