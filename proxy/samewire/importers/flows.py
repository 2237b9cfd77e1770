"""The files that `mitmdump -w` writes. mitmproxy reads them, and is imported only when there is one."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

from samewire.importers.traffic import Lost, Traffic, request, response, with_body, without_body
from samewire.model.errors import Unverified
from samewire.model.events import Event, Headers, Sender, to_text

if TYPE_CHECKING:
    from mitmproxy.flow import Flow
    from mitmproxy.http import HTTPFlow, Message


def read(data: bytes, traffic: Traffic) -> None:
    from mitmproxy.http import HTTPFlow

    for number, flow in enumerate(_flows(data, traffic), 1):
        with traffic.reading(f"{traffic.path}, flow {number}", "flow"):
            if not isinstance(flow, HTTPFlow) or flow.request.method == "CONNECT":
                traffic.notes["Left out: flows that are no HTTP request"] += 1
            elif not flow.response and not flow.server_conn.timestamp_tcp_setup:
                traffic.notes["Left out: requests that never reached their server"] += 1
            else:
                traffic.add(_exchange(flow, traffic))


def _flows(data: bytes, traffic: Traffic) -> Iterator[Flow]:
    from mitmproxy.io import FlowReader

    count = 0
    try:
        for flow in FlowReader(io.BytesIO(data)).stream():
            count += 1
            yield flow
    except Exception:  # a damaged flow raises all kinds, with messages that quote it
        if not count:
            raise Unverified(f"{traffic.path}: these flows are damaged, or from a newer mitmproxy") from None
        traffic.escapes.append(f"the file is cut or damaged ({traffic.path}, flow {count + 1})")


def _headers(message: Message) -> Headers:
    return [(to_text(name), to_text(value)) for name, value in message.headers.fields]


def _sender(is_client: bool | None) -> Sender:
    return "daemon" if is_client is False else "peer"


def _exchange(flow: HTTPFlow, traffic: Traffic) -> list[Event]:
    sent, answer = flow.request, flow.response
    if sent.raw_content is None:
        raise Lost("the file does not hold a request's body")
    client = "{}:{}".format(*flow.client_conn.peername) if flow.client_conn.peername else ""
    asked = request(sent.timestamp_start, sent.method, sent.pretty_url, _headers(sent), sent.http_version, client)
    asked.target = sent.path
    with_body(asked, sent.raw_content, compressed=True)
    if not answer:
        traffic.notes["Not compared: answers that never came"] += 1
        return [asked, Event("end", 0, flow.error.timestamp if flow.error else asked.time, "peer")]
    head = response(answer.timestamp_start, answer.status_code, _headers(answer))
    if socket := flow.websocket:
        messages = [
            Event("message", 0, each.timestamp, _sender(each.from_client), body=body, binary=not each.is_text)
            for each in socket.messages
            for body in [to_text(each.content)]
            if not each.dropped
        ]
        end = Event("end", 0, socket.timestamp_end or head.time, _sender(socket.closed_by_client))
        end.status, end.body = socket.close_code or 0, socket.close_reason or ""
        return [asked, head, *messages, end]
    if head.status == 101:
        raise Lost("the file does not hold what followed a change of protocol")
    if answer.raw_content is None or flow.error:
        return [asked, *without_body(head, traffic)]
    return [asked, *with_body(head, answer.raw_content, compressed=True, until=answer.timestamp_end or head.time)]
