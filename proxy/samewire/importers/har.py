"""HAR 1.2, with the underscored fields that browsers add.

mitmproxy's HAR reader does not serve: it takes a missing body for an empty one, and drops `params` and messages.
"""

import base64
import json
from datetime import datetime
from email.message import Message
from typing import Any
from urllib.parse import urlencode

from samewire.bodies.framing import charset_named
from samewire.importers.traffic import Lost, Traffic, is_http, request, response, with_body, without_body
from samewire.model.errors import Unverified
from samewire.model.events import Event, Headers, to_bytes, to_text

Json = dict[str, Any]

_PROTOCOLS = {"H2": "HTTP/2.0", "HTTP/2": "HTTP/2.0", "H3": "HTTP/3", "": "HTTP/1.1"}


def read(data: bytes, traffic: Traffic) -> None:
    try:
        entries = list(json.loads(to_text(data), strict=False)["log"]["entries"])
    except json.JSONDecodeError as error:
        raise Unverified(f"{traffic.path}:{error.lineno}: not a HAR file: its JSON is cut or damaged") from None
    except (LookupError, TypeError, ValueError, RecursionError):
        raise Unverified(f"{traffic.path}: not a HAR file: it has no list at log.entries") from None
    # A browser's timings are rounded, and may put a request before the answer that gave it its cookie.
    traffic.slack = 1.0
    for number, entry in enumerate(entries, 1):
        with traffic.reading(f"{traffic.path}, entry {number}", "HAR entry"):
            if reason := _never_served(entry):
                traffic.notes[f"Left out: {reason}"] += 1
            else:
                traffic.add(_exchange(entry, traffic))
    heads = [event for exchange in traffic.exchanges for event in exchange if event.kind in ("request", "response")]
    if heads and not any(event.header("set-cookie") for event in heads):
        for event in heads:
            event.lacks.append("cookies")
        note = "Not compared: cookies, which browsers strip from an export; steps send those that the candidate sets"
        traffic.notes[note] = len(traffic.exchanges)


def _never_served(entry: Json) -> str:
    asked, answer = entry["request"], entry.get("response") or {}
    if not is_http(asked["url"]) or asked["method"] == "CONNECT":
        return "entries that are no HTTP request, such as data: URLs and tunnels"
    if (answer.get("status") or 0) <= 0:
        aborted = "ABORTED" in f"{answer.get('_error')} {answer.get('_failureText')}"
        return "" if aborted else "requests that failed or were blocked"
    cached = entry.get("_fromCache") or "Cache" in entry.get("_fetchType", "") or answer.get("_fetchedViaServiceWorker")
    internal = any(name.lower() == "non-authoritative-reason" for name, _ in _headers(answer))  # such as for HSTS
    if internal or (answer["status"] not in (101, 304) and (cached or answer.get("_transferSize") == 0)):
        return "answers that the browser gave itself, as from its cache"
    return ""


def _exchange(entry: Json, traffic: Traffic) -> list[Event]:
    timings = entry.get("timings") or {}

    def seconds(*phases: str) -> float:
        return sum(max(float(timings.get(phase) or 0), 0) for phase in phases) / 1000  # -1: it does not apply

    started = datetime.fromisoformat(entry["startedDateTime"]).timestamp()
    sent = started + seconds("blocked", "dns", "connect")
    asked, answer = _request(entry["request"], sent), entry["response"]
    if answer["status"] <= 0:
        traffic.notes["Not compared: answers that the client did not wait for"] += 1
        return [asked, Event("end", 0, sent, "peer")]
    head = response(sent + seconds("send", "wait"), answer["status"], _headers(answer))
    if not head.headers:
        head.lacks += ["headers", "cookies"]
        traffic.notes["Not compared: headers that the file does not hold"] += 1
    if head.stream == "websocket":
        if "_webSocketMessages" not in entry:
            raise Lost("the file does not hold a WebSocket's messages")
        messages = [_message(message) for message in entry["_webSocketMessages"] if message["opcode"] in (1, 2)]
        return [asked, head, *messages, Event("end", 0, head.time, "peer", status=1000)]
    # For a 304, a browser exports the body that it had in its cache.
    if asked.method == "HEAD" or head.status in (204, 304) or head.header("content-length") == "0":
        head.stream = ""
        return [asked, head]
    if not (data := _bytes(answer.get("content") or {}, head)):
        return [asked, *without_body(head, traffic)]
    # The file does not say who ended a stream. A subscription is most often left by its client.
    left = asked.method == "GET" and head.stream == "events"
    until = head.time + seconds("receive")
    return [asked, *with_body(head, data, compressed=False, until=until, closer="peer" if left else "daemon")]


def _request(asked: Json, time: float) -> Event:
    version = (asked.get("httpVersion") or "").upper()
    event = request(time, asked["method"], asked["url"], _headers(asked), _PROTOCOLS.get(version, version))
    if asked.get("cookies") and not event.header("cookie"):
        event.headers.append(("Cookie", "; ".join(f"{each['name']}={each['value']}" for each in asked["cookies"])))
    posted = asked.get("postData") or {}
    if posted.get("mimeType") and not event.header("content-type"):
        event.headers.append(("Content-Type", posted["mimeType"]))
    data = _bytes(posted, event) or _from_params(posted.get("params") or [], event)
    # Browsers leave out a large body, and the files in a form.
    multipart = event.header("content-type").startswith("multipart/")
    if (not data or (multipart and posted.get("text"))) and len(data) < int(event.header("content-length") or 0):
        raise Lost("the file does not hold all of a request's body")
    return with_body(event, data, compressed=False)[0]


def _headers(message: Json) -> Headers:
    """Some exporters join a repeated header with line breaks."""
    return [(each["name"], value) for each in message.get("headers") or [] for value in each["value"].split("\n")]


def _bytes(content: Json, head: Event) -> bytes:
    """A HAR holds a body decompressed, and its text decoded from the charset that it had."""
    text = content.get("text") or ""
    if content.get("encoding") == "base64":
        return base64.b64decode(text)
    return to_bytes(text, charset_named(head.header("content-type")))


def _from_params(params: list[Json], head: Event) -> bytes:
    media = Message()
    media["content-type"] = head.header("content-type")
    if not params or not (boundary := media.get_boundary()):
        return urlencode([(each["name"], to_bytes(each.get("value") or "")) for each in params]).encode()
    parts = []
    for each in params:
        if each.get("fileName") and each.get("value") in (None, "", "(binary)"):
            raise Lost("the file does not hold an uploaded file")
        names = {"name": each["name"], "filename": each.get("fileName")}
        quoted = ['{}="{}"'.format(key, name.replace('"', "%22")) for key, name in names.items() if name]
        kind = [f"Content-Type: {each['contentType']}"] if each.get("contentType") else []
        parts += [f"--{boundary}", f"Content-Disposition: form-data; {'; '.join(quoted)}", *kind, "", each["value"]]
    return to_bytes("\r\n".join([*parts, f"--{boundary}--", ""]))


def _message(message: Json) -> Event:
    event = Event("message", 0, float(message["time"]), "peer" if message["type"] == "send" else "daemon")
    event.binary = message["opcode"] == 2
    event.body = to_text(base64.b64decode(message["data"]) if event.binary else to_bytes(message["data"]))
    return event
