"""Reads HAR 1.2, with the underscored fields that browsers add.

mitmproxy's HAR reader does not serve: it takes a missing body for an empty one, and drops `params` and messages.

One odd entry does not spoil the others. Playwright can keep each body in a file of its own: beside the HAR file, or
with it in a zip file.
"""

import base64
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from samewire.bodies.compression import Undecodable
from samewire.capture.records import MAX_TIME
from samewire.events import End, Event, Headers, Message, Request, Response, Sender
from samewire.importers.har_bodies import Json, answer_bytes, with_posted_body
from samewire.importers.traffic import (
    MAX_FILE,
    ODD_FIELD,
    Lost,
    Traffic,
    answer_with_body,
    answer_without_body,
    check_types,
    is_http,
    request,
    response,
)
from samewire.model.errors import Unverified
from samewire.model.phrases import some
from samewire.model.text import to_bytes, to_text

# Only such a name is opened, so that a HAR cannot have any other file of its folder sent as a body.
_ATTACHMENT_NAME = re.compile(r"[0-9a-f]{32,64}\.\w{1,20}")

_PROTOCOLS = {"H2": "HTTP/2.0", "HTTP/2": "HTTP/2.0", "H3": "HTTP/3", "": "HTTP/1.1"}
_WRITING_METHODS = ("POST", "PUT", "PATCH", "DELETE")
_TEXT, _BINARY = 1, 2  # WebSocket opcodes


def read(data: bytes, traffic: Traffic) -> None:
    """Reads a plain HAR file."""

    def read_beside(name: str) -> bytes:
        path = traffic.path.with_name(name)
        if path.is_symlink() or not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(MAX_FILE)

    _read_entries(_entries(data, traffic), read_beside, traffic)


def read_zip(data: bytes, traffic: Traffic) -> None:
    """Reads a zip file that holds a HAR file and its bodies."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE:
                raise Unverified(f"{traffic.path} opens to more than {MAX_FILE >> 20} MB, the most that import takes")
            members = {name: archive.read(name) for name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError):
        raise Unverified(f"{traffic.path}: the zip file is cut, damaged or encrypted") from None
    names = [name for name in members if name.lower().endswith(".har")]
    if len(names) != 1:
        raise Unverified(f"{traffic.path}: a zip file must hold one HAR file, and this one holds {len(names)}")
    _read_entries(_entries(members[names[0]], traffic), lambda name: members.get(name, b""), traffic)


def _entries(data: bytes, traffic: Traffic) -> list[Any]:
    try:
        return list(json.loads(to_text(data).removeprefix("\ufeff"), strict=False)["log"]["entries"])
    except json.JSONDecodeError as error:
        raise Unverified(f"{traffic.path}:{error.lineno}: not a HAR file: its JSON is cut or damaged") from None
    except (LookupError, TypeError, ValueError, RecursionError):
        raise Unverified(f"{traffic.path}: not a HAR file: it has no list at log.entries") from None


def _read_entries(entries: list[Any], read_file: Callable[[str], bytes], traffic: Traffic) -> None:
    # A browser's timings are rounded, and may put a request before the answer that gave it its cookie.
    traffic.clock_error = 1.0
    reader = _EntryReader(traffic, lambda name: read_file(name) if _ATTACHMENT_NAME.fullmatch(name) else b"")
    for number, entry in enumerate(entries, 1):
        reader.read(number, entry)
    reader.note_odd_entries()
    if traffic.exchanges and not any(event.header("set-cookie") for events in traffic.exchanges for event in events):
        _mark_cookies_as_stripped(traffic)


def _mark_cookies_as_stripped(traffic: Traffic) -> None:
    for exchange in traffic.exchanges:
        for index, event in enumerate(exchange):
            if isinstance(event, Request | Response):
                exchange[index] = event.replace(lacks=(*event.lacks, "cookies"))
    note = "Not compared: cookies, which browsers strip from an export; steps send those that the candidate sets"
    traffic.notes[note] = len(traffic.exchanges)


class _EntryReader:
    """Adds entries to `traffic`. `attachment` returns a body that Playwright kept in a file, by the file's name."""

    def __init__(self, traffic: Traffic, attachment: Callable[[str], bytes]) -> None:
        self._traffic, self._attachment = traffic, attachment
        self._odd_entries: list[int] = []
        self._odd_answers: list[int] = []

    def read(self, number: int, entry: Any) -> None:
        where = f"{self._traffic.path}, entry {number}"
        try:
            if reason := _why_never_served(entry):
                self._traffic.notes[f"Left out: {reason}"] += 1
            else:
                asked = self._request(entry)
                self._traffic.add([asked, *self._answer_if_valid(number, entry, asked)])
        except (Lost, Undecodable) as error:
            self._traffic.gaps.append(f"{error} ({where})")
        except ODD_FIELD:
            self._odd_entries.append(number)
            if _is_a_write(entry):  # later answers may depend on it
                self._traffic.gaps.append(f"a request that changed something is not valid HAR ({where})")

    def note_odd_entries(self) -> None:
        for numbers, note in (
            (self._odd_entries, "Left out: entries that are not valid HAR"),
            (self._odd_answers, "Not compared: answers that are not valid HAR"),
        ):
            if numbers:
                self._traffic.notes[f"{note}, at entry {some(numbers)}"] = len(numbers)

    def _request(self, entry: Json) -> Request:
        asked = entry["request"]
        started = datetime.fromisoformat(entry["startedDateTime"]).timestamp()
        sent = started + _seconds(entry, "blocked", "dns", "connect")
        version = (asked.get("httpVersion") or "").upper()
        head = request(sent, asked["method"], asked["url"], _headers(asked), _PROTOCOLS.get(version, version))
        posted = asked.get("postData") or {}
        if asked.get("cookies") and not head.header("cookie"):
            cookies = "; ".join(f"{each['name']}={each['value']}" for each in asked["cookies"])
            head = head.replace(headers=(*head.headers, ("Cookie", cookies)))
        if posted.get("mimeType") and not head.header("content-type"):
            head = head.replace(headers=(*head.headers, ("Content-Type", posted["mimeType"])))
        return with_posted_body(head, asked, self._stored_bytes(posted or asked.get("_content") or {}))

    def _answer_if_valid(self, number: int, entry: Json, asked: Request) -> list[Event]:
        """Returns the answer's events. In place of an odd answer comes a client that left, so the request is sent."""
        try:
            events = self._answer(entry, asked)
            for event in events:
                check_types(event)
        except ODD_FIELD:
            self._odd_answers.append(number)
            return [End(0, asked.time, "peer")]
        return events

    def _answer(self, entry: Json, asked: Request) -> list[Event]:
        answer = entry["response"]
        if answer["status"] <= 0:
            self._traffic.notes["Not compared: answers that the client did not wait for"] += 1
            return [End(0, asked.time, "peer")]
        head = response(asked.time + _seconds(entry, "send", "wait"), answer["status"], _headers(answer))
        if not head.headers:
            head = head.replace(lacks=("headers", "cookies"))
            self._traffic.notes["Not compared: headers that the file does not hold"] += 1
        if head.stream == "websocket":
            return [head, *self._websocket_messages(entry), End(0, head.time, "peer", status=1000)]
        # For a 304, a browser exports the body that it had in its cache.
        if asked.method == "HEAD" or head.status in (204, 304) or head.header("content-length") == "0":
            return [head.replace(stream="")]
        return self._with_body(head, entry, asked)

    def _with_body(self, head: Response, entry: Json, asked: Request) -> list[Event]:
        """Returns an answer with its body or its messages, or else marked as one whose body the file lacks."""
        content = entry["response"].get("content") or {}
        stored = self._stored_bytes(content)
        if not stored and not content.get("text"):
            if head.stream == "events" and entry.get("_eventSourceMessages"):
                return [head, *_server_sent_events(entry["_eventSourceMessages"]), End(0, head.time, "peer")]
            return answer_without_body(head, self._traffic)
        data = answer_bytes(head, content, stored)
        if data is None:
            return answer_without_body(head, self._traffic, "that the browser cut short, or decoded with loss")
        # The file does not say who ended a stream. A subscription is most often left by its client.
        closer: Sender = "peer" if asked.method == "GET" and head.stream == "events" else "daemon"
        until = head.time + _seconds(entry, "receive")
        return answer_with_body(head, data, compressed=False, until=until, closer=closer)

    def _stored_bytes(self, content: Json) -> bytes:
        """Returns a body that the file holds as bytes, and nothing for one that it holds as text."""
        if content.get("_file"):
            return self._attachment(content["_file"])
        if content.get("encoding") == "base64":
            return base64.b64decode(content.get("text") or "")
        return b""

    def _websocket_messages(self, entry: Json) -> Iterator[Message]:
        messages = entry.get("_webSocketMessages")
        if messages is None and (attached := self._stored_bytes(entry["response"].get("content") or {})):
            messages = [json.loads(line) for line in attached.splitlines()]
        if messages is None:
            raise Lost("the file does not hold a WebSocket's messages")
        for message in messages:
            if message["opcode"] in (_TEXT, _BINARY):
                binary = message["opcode"] == _BINARY
                data = base64.b64decode(message["data"]) if binary else to_bytes(message["data"])
                sender: Sender = "peer" if message["type"] == "send" else "daemon"
                yield Message(0, _time_of(message), sender, body=to_text(data), binary=binary)


def _why_never_served(entry: Json) -> str:
    """Returns why an entry never reached a server, if it did not."""
    asked, answer = entry["request"], entry.get("response") or {}
    if not is_http(asked["url"]) or asked["method"] == "CONNECT":
        return "entries that are no HTTP request, such as data: URLs and tunnels"
    if (answer.get("status") or 0) <= 0:
        aborted = "ABORTED" in f"{answer.get('_error')} {answer.get('_failureText')}"
        return "" if aborted else "requests that failed or were blocked"
    return "answers that the browser gave itself, as from its cache" if _answered_by_browser(entry) else ""


def _answered_by_browser(entry: Json) -> bool:
    """Says that an answer came from a cache, a service worker or an internal redirect, and not from a server."""
    answer = entry["response"]
    if any(name.lower() == "non-authoritative-reason" for name, _ in _headers(answer)):  # such as a redirect for HSTS
        return True
    if answer["status"] in (101, 304):
        return False
    marks = (
        entry.get("_fromCache"),
        "Cache" in entry.get("_fetchType", ""),
        answer.get("_fetchedViaServiceWorker"),
        answer.get("_transferSize") == 0,
        not (entry["request"].get("headers") or answer.get("headers") or entry.get("timings")),  # Firefox's images
    )
    return any(marks)


def _is_a_write(entry: Any) -> bool:
    try:
        return entry["request"]["method"].upper() in _WRITING_METHODS
    except ODD_FIELD:
        return False


def _seconds(entry: Json, *phases: str) -> float:
    """Adds up some of an entry's timings. A phase that does not apply has -1."""
    timings = entry.get("timings") or {}
    return sum(max(float(timings.get(phase) or 0), 0) for phase in phases) / 1000


def _time_of(message: Json) -> float:
    """Returns a message's time in seconds. Chrome writes seconds, and Playwright milliseconds."""
    time = float(message["time"])
    return time / 1000 if time >= MAX_TIME else time


def _headers(message: Json) -> Headers:
    """Returns the headers as pairs. Some exporters join a repeated header with line breaks."""
    return tuple((each["name"], value) for each in message.get("headers") or [] for value in each["value"].split("\n"))


def _server_sent_events(messages: list[Json]) -> Iterator[Message]:
    """Yields the events that Chrome lists. It repeats the last id on each, so only a new one was on the wire."""
    last_id = ""
    for message in messages:
        fields = []
        if message.get("eventId") and message["eventId"] != last_id:
            last_id = message["eventId"]
            fields.append(("id", last_id))
        if message.get("eventName") and message["eventName"] != "message":
            fields.append(("type", message["eventName"]))
        if message["data"] or fields:
            yield Message(0, _time_of(message), "daemon", headers=tuple(fields), body=message["data"], lacks=("retry",))
