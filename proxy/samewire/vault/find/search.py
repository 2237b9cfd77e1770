"""Walks the layers of one event, and finds the values that their name, format or opacity makes secret."""

from collections.abc import Iterable

from samewire.bodies.forms import is_url
from samewire.bodies.layers import Field
from samewire.events import Event
from samewire.events.texts import CONTENT
from samewire.model.lazy import regex
from samewire.model.places import PAGE, name_of
from samewire.model.shapes import looks_random
from samewire.rules.redaction import Ruling
from samewire.vault import looks
from samewire.vault.find import formats, headers, known, names, prose
from samewire.vault.find.findings import Findings, Opacity
from samewire.vault.find.hits import FoundBy
from samewire.vault.find.memory import Memory
from samewire.vault.find.screen import Screen
from samewire.vault.store.spellings import unescaped

_SHORTEST_LAYER = 6  # a shorter value holds no other
_LARGE_ASSET = 100_000  # in an asset of this size, known secrets are only looked for as they are, and not encoded
_OBJECT_IN_BASE64 = ("ey", "ew")  # `{` before a quote, a space or a line end
_DECISIVE = (Ruling.SECRET, Ruling.KEEP)
_HIDING = (Ruling.SECRET, Ruling.SECRET_IF_RANDOM)
_HEADER_WITHOUT_CREDENTIALS = regex(
    r"accept.*|access-control-.*|content-(?!location).*|if-.*|sec-(?!websocket-protocol).*|.*digest|etag|date|host"
    r"|origin|server|user-agent|cache-control|vary|via|allow|alt-svc|traceparent|strict-transport-security"
)


class Search:
    """Searches the texts of one event, and adds what it finds to `findings`."""

    def __init__(self, event: Event, memory: Memory, screen: Screen, findings: Findings) -> None:
        self._memory, self._screen, self._findings = memory, screen, findings
        self._redaction = memory.redaction
        self._from_server = event.sender == "daemon" and event.kind != "request"
        self._from_client = event.sender == "peer" and event.kind != "response"
        self._path_name = memory.path_names.get(event.exchange, "")
        self._is_login = memory.unnamed.is_login(event)
        self._arguments: dict[str, str] = {}  # by variable: the secret argument that a query binds it to

    def in_root(self, root: Field) -> None:
        """Searches a target, a header or a body."""
        header = str(root.place[1]) if root.place[0] == "header" else ""
        if root.place == ("cookie",):
            self._in_cookies(root)
        elif header in headers.AUTHORIZATION and self._redaction.ruling(root.place, root.name) != Ruling.KEEP:
            self._findings.fields.append(root)
            for span, name in headers.in_authorization(root.value):
                self._findings.add_named(root, span, name)
        elif header and _HEADER_WITHOUT_CREDENTIALS.fullmatch(header):
            self._visit(root, Opacity.NOTHING)
        else:
            self._note_variables(root)
            self._visit(root, Opacity.SECRET_IF_MET if root.slot == CONTENT and self._from_client else Opacity.SECRET)

    def in_asset(self, body: Field) -> None:
        """Searches a script, style sheet, font or image."""
        if len(body.value) < _LARGE_ASSET:
            self._findings.add_innermost(body)
            self._add_formatted(body, formats.in_asset(body.value))
        else:
            tokens, self._findings.runs[body] = formats.in_large_asset(body.value)
            self._findings.fields.append(body)
            self._add_formatted(body, tokens)

    def _in_cookies(self, header: Field) -> None:
        children = header.children() or []
        self._findings.fields += [header, *children]
        for cookie in headers.secret_cookies(header, children, self._memory):
            self._findings.add_cookie(cookie)

    def _note_variables(self, root: Field) -> None:
        if self._from_server or ("$" not in root.value and "%24" not in root.value):
            return
        for variable, argument in names.bound_variables(unescaped(root.value).replace("+", " ")):
            if self._may_be_secret(argument):
                self._arguments[variable] = argument
                self._screen.open_slots.add(root.slot)  # the variable may stand in a part that looks harmless

    def _visit(self, field: Field, opacity: Opacity, other_names: Iterable[str] = ()) -> None:
        """Searches one value, and the layers inside it."""
        name, ruling = self._ruling_for(field, other_names)
        if ruling in _HIDING and self._hide_whole(field, name, ruling):
            self._findings.fields.append(field)
            return
        if self._screen.is_closed(field):
            return
        if len(field.value) < _SHORTEST_LAYER or self._stays_readable(field, ruling):
            self._findings.add_innermost(field)
            return
        if ruling is Ruling.KEEP:
            opacity = Opacity.NOTHING
        children = self._screen.children_of(field)
        if children is None:
            self._findings.add_innermost(field)
            self._in_text(field, opacity, ruling)
        else:
            self._in_layer(field, children, opacity)

    def _ruling_for(self, field: Field, other_names: Iterable[str]) -> tuple[str, Ruling]:
        """Returns the name of a value that decides, and what the rules say about it."""
        if field.key:
            return "", Ruling.NONE
        name, ruling = self._own_ruling(field)
        if ruling is Ruling.NONE and self._memory.unnamed.is_secret(field, self._is_login):
            return "passcode", Ruling.SECRET
        if name in self._arguments:
            other_names = [*other_names, self._arguments[name]]
        if self._path_name and names.goes_by_the_path(field, self._from_client):
            other_names = [*other_names, self._path_name]
        for other in filter(None, other_names):
            if ruling in _DECISIVE:
                break
            said = self._redaction.ruling(field.place, other)
            if said is Ruling.KEEP or said in _HIDING:
                name, ruling = other, said
        if field.name == "#segment" and ruling in _HIDING and not (len(field.value) >= 8 and looks_random(field.value)):
            return name, Ruling.NONE  # as in `/token/refresh`
        return name, ruling

    def _own_ruling(self, field: Field) -> tuple[str, Ruling]:
        """A text goes by its element, and a path's segment by the one before it. A binary header ends in `-bin`."""
        name = name_of(field.place[:-1]) if field.name in ("#text", "#segment") else field.name.removesuffix("-bin")
        ruling = self._redaction.ruling(field.place, name) if name else Ruling.NONE
        if ruling is Ruling.NONE and field.codec == "form" and _is_in_a_link(field):
            ruling = self._ruling_in_text(name)
        return name, ruling

    def _hide_whole(self, field: Field, name: str, ruling: Ruling) -> bool:
        """Hides a value that has a secret name, unless it only describes a secret. Returns whether it was hidden."""
        span = headers.without_scheme(field.value)
        if not self._fits(field.value[span[0] :], ruling):
            return False
        if field.codec == "bare" and "." in field.value:
            return False  # a number with a fraction is a price or a rate
        # A link that a client signed is signed again, for its scope. One that the daemon issued is carried as it is.
        if self._from_client and not self._memory.store.get(field.value):
            span = headers.without_scope(field.value) or span
        found_by = FoundBy.NAMED if ruling is Ruling.SECRET else FoundBy.NAMED_AND_RANDOM
        return self._findings.add_named(field, span, name, found_by=found_by)

    def _fits(self, value: str, ruling: Ruling) -> bool:
        """Says that a value under a secret name is a secret, and not a word or a server's message about one."""
        if ruling is Ruling.SECRET_IF_RANDOM:
            return looks.is_random(value)
        return ruling is Ruling.SECRET and not (self._from_server and looks.is_sentence(value))

    def _stays_readable(self, field: Field, ruling: Ruling) -> bool:
        """Says that a rule covers a whole token or link, so that nothing in it is hidden for its looks."""
        if ruling not in (Ruling.KEEP, Ruling.ORDINARY):
            return False
        if looks.is_one_run(field.value):
            self._memory.note_id(field.value)
            return True
        return ruling is Ruling.KEEP and is_url(field.value)

    def _in_layer(self, field: Field, children: list[Field], opacity: Opacity) -> None:
        self._findings.fields += self._screen.across_values(field, children)
        if "://" in field.value[:30] and is_url(field.value):
            self._add_formatted(field, formats.in_links(field.value, field.name))
        other_names = names.other_names(children)
        for child in children:
            self._visit(child, opacity, other_names.get(child, ()))
            if child.name == "#text" and PAGE in child.place:
                self._in_row(field, child)

    def _in_row(self, page: Field, text: Field) -> None:
        if self._memory.sieve.mentions_a_name(text.value):
            cell = prose.next_cell(page.value, text.value, text.start + len(text.raw))
            self._add_named(page, [cell] if cell else [])

    def _in_text(self, field: Field, opacity: Opacity, ruling: Ruling) -> None:
        """Searches a value that no format opens."""
        text = field.value
        if ruling is Ruling.KEEP:
            return
        if opacity is not Opacity.NOTHING and len(text) >= looks.SHORTEST_OPAQUE:
            if opacity is Opacity.SECRET_IF_MET and self._wraps_a_secret(text):
                self._findings.add_named(field, (0, len(text)), field.name)
                return
            self._findings.add_opaque(field, opacity)
        if not self._memory.sieve.mentions_a_name(f"{field.name} {text}"):
            return
        self._add_named(field, prose.columns(text, self._may_be_secret))
        self._add_named(field, prose.named(text, self._may_be_secret, self._from_server))
        self._add_formatted(field, formats.in_text(text))
        self._add_formatted(field, formats.personal(text, self._redaction.formats))
        self._add_formatted(field, formats.in_links(text, field.name))

    def _wraps_a_secret(self, text: str) -> bool:
        """Says that a value is the base64 of a JSON object with a secret in it. No tag can stand inside base64."""
        if not text.startswith(_OBJECT_IN_BASE64) or not looks.is_one_run(text):
            return False
        inner = known.from_base64(text.rstrip("="))
        for (start, end), name, _ in prose.named(inner, self._may_be_secret, from_server=False):
            value = inner[start:end]
            if self._fits(value, self._ruling_in_text(name)) and not looks.is_never_secret(value):
                return True
        return False

    def _may_be_secret(self, name: str) -> bool:
        return self._ruling_in_text(name) in _HIDING

    def _ruling_in_text(self, name: str) -> Ruling:
        """A name in plain text may be that of a link's parameter."""
        return self._redaction.ruling(("query", name), name)

    def _add_named(self, field: Field, values: Iterable[prose.Named]) -> None:
        for span, name, codec in values:
            if self._fits(field.value[span[0] : span[1]], self._ruling_in_text(name)):
                self._findings.add_named(field, span, name, codec)

    def _add_formatted(self, field: Field, values: Iterable[formats.SecretSpan]) -> None:
        for span, name, codec, shape in values:
            self._findings.add_named(field, span, name, codec, shape)


def _is_in_a_link(parameter: Field) -> bool:
    """Says that a `name=value` stands in a link or in a query that is quoted, and not in a form that was posted."""
    document = parameter.parent.document if parameter.parent else None
    return document is None or "x-www-form" not in document.media_type
