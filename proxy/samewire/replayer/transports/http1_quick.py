"""Parses ordinary HTTP/1.1 answers with llhttp, which takes a tenth of the time of h11.

h11 stays the judge of what is valid. llhttp refuses some answers that clients take, such as those with bare line feeds,
so whatever it does not accept from the first bytes is left to h11.
"""

import re

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from samewire.model.text import to_text

_STATUS_LINE = re.compile(rb"HTTP/1\.1 [0-9]{3} [ -~]*\r\n")  # llhttp takes other protocols, and any reason phrase


class QuickAnswer:
    """Collects the parts of one answer. The `on_` methods are called by the parser."""

    def __init__(self) -> None:
        self.status = 0  # once the head is complete
        self.headers: list[tuple[str, str]] = []
        self.trailers: list[tuple[str, str]] = []
        self.pieces: list[bytes] = []  # of the body, until the reader takes them
        self.is_complete = False
        self.stays_open = False
        self._has_surplus = False  # something came after the answer
        self._parser: HttpResponseParser | None = HttpResponseParser(self)

    def begin(self, data: bytes) -> bool:
        """Parses the first bytes. Returns True if they hold the whole answer, or a head that states its length."""
        if not _STATUS_LINE.match(data):
            return False
        self.feed(data)
        if self._has_surplus or self.status < 200:
            return False
        names = {name.lower() for name, _ in self.headers}
        if "transfer-encoding" in names:
            return self.is_complete and not self.trailers and _is_only_chunked(self.headers)
        return self.is_complete or "content-length" in names

    def feed(self, data: bytes) -> None:
        try:
            if self._parser:
                self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            self._has_surplus = True
        if self._has_surplus:
            self.stays_open = False
        if self.is_complete:
            self._parser = None  # it refers to this object, and a cycle would keep the body in memory

    def on_message_begin(self) -> None:
        self._has_surplus = self.is_complete

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.is_complete:
            fields = self.trailers if self.status else self.headers
            fields.append((to_text(name), to_text(value.strip(b" \t"))))

    def on_headers_complete(self) -> None:
        if self._parser and not self.is_complete:
            self.status, self.stays_open = self._parser.get_status_code(), self._parser.should_keep_alive()

    def on_body(self, data: bytes) -> None:
        if not self.is_complete:
            self.pieces.append(data)

    def on_message_complete(self) -> None:
        self.is_complete = True


def _is_only_chunked(headers: list[tuple[str, str]]) -> bool:
    return [value for name, value in headers if name.lower() == "transfer-encoding"] == ["chunked"]
