"""Reads the files that `mitmdump -w` writes. mitmproxy does the reading, and is imported only when there is one."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

from samewire.events import End, Event, Message, Request, Sender
from samewire.importers import traffic as make
from samewire.importers.traffic import Lost, Traffic
from samewire.model.errors import Unverified
from samewire.model.text import text_headers, to_text
from samewire.protocols.codecs import is_binary

if TYPE_CHECKING:
    from mitmproxy import http
    from mitmproxy.flow import Flow
    from mitmproxy.websocket import WebSocketData


def read(data: bytes, traffic: Traffic) -> None:
    from mitmproxy.http import HTTPFlow

    for number, flow in enumerate(_flows(data, traffic), 1):
        with traffic.reading(f"{traffic.path}, flow {number}", "flow"):
            if not isinstance(flow, HTTPFlow) or flow.request.method == "CONNECT":
                traffic.notes["Left out: flows that are no HTTP request"] += 1
            elif not flow.response and not flow.server_conn.timestamp_tcp_setup:
                traffic.notes["Left out: requests that never reached their server"] += 1
            else:
                traffic.add([_request(flow), *_answer(flow, traffic)])


def _flows(data: bytes, traffic: Traffic) -> Iterator[Flow]:
    """Yields the flows up to the end of the file, or up to the first that is damaged."""
    from mitmproxy.io import FlowReader

    count = 0
    try:
        for flow in FlowReader(io.BytesIO(data)).stream():
            count += 1
            yield flow
    except Exception:  # a damaged flow raises all kinds, with messages that quote it
        if not count:
            raise Unverified(f"{traffic.path}: these flows are damaged, or from a newer mitmproxy") from None
        traffic.gaps.append(f"the file is cut or damaged ({traffic.path}, flow {count + 1})")


def _request(flow: http.HTTPFlow) -> Request:
    sent = flow.request
    if sent.raw_content is None:
        raise Lost("the file does not hold a request's body")
    if sent.trailers:
        raise Lost("a request has trailers")
    client = "{}:{}".format(*flow.client_conn.peername) if flow.client_conn.peername else ""
    headers = text_headers(sent.headers.fields)
    head = make.request(sent.timestamp_start, sent.method, sent.pretty_url, headers, sent.http_version, client)
    return make.request_with_body(head.replace(target=sent.path), sent.raw_content, compressed=True)


def _answer(flow: http.HTTPFlow, traffic: Traffic) -> list[Event]:
    answer = flow.response
    # mitmproxy takes an interim answer, such as 103, for the final one.
    if not answer or (answer.status_code < 200 and answer.status_code != 101):
        traffic.notes["Not compared: answers that never came"] += 1
        return [End(0, flow.error.timestamp if flow.error else flow.request.timestamp_start, "peer")]
    head = make.response(answer.timestamp_start, answer.status_code, text_headers(answer.headers.fields))
    if flow.websocket:
        return [head, *_websocket_events(flow.websocket, head.time)]
    if head.status == 101:
        raise Lost("the file does not hold what followed a change of protocol")
    if answer.raw_content is None or flow.error:
        return make.answer_without_body(head, traffic)
    if answer.trailers and is_binary(head):  # they hold the status of the call
        head = head.replace(trailers=text_headers(answer.trailers.fields))
    elif answer.trailers:
        traffic.notes["Not compared: trailers"] += 1
    return make.answer_with_body(head, answer.raw_content, compressed=True, until=answer.timestamp_end or head.time)


def _websocket_events(socket: WebSocketData, opened: float) -> Iterator[Event]:
    for each in socket.messages:
        if not each.dropped:
            sender: Sender = "peer" if each.from_client else "daemon"
            yield Message(0, each.timestamp, sender, body=to_text(each.content), binary=not each.is_text)
    closer: Sender = "daemon" if socket.closed_by_client is False else "peer"  # None: it was never closed
    yield End(0, socket.timestamp_end or opened, closer, status=socket.close_code or 0, body=socket.close_reason or "")
