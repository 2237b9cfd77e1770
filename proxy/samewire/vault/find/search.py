"""Walks the layers of one event, and finds the values that their name, format or opacity makes secret."""

import re
from collections.abc import Callable, Iterable

from samewire.bodies.forms import is_url
from samewire.bodies.layers import Field
from samewire.bodies.values import FieldSpan
from samewire.events import Event
from samewire.events.texts import CONTENT
from samewire.model.places import BODY, PAGE, name_of
from samewire.model.shapes import ID, looks_random
from samewire.model.tags import OPENING
from samewire.rules.redaction import HIDING, Ruling
from samewire.vault import looks
from samewire.vault.find import assets, formats, headers, names, prose, typed
from samewire.vault.find.findings import Findings, Opacity
from samewire.vault.find.hits import FoundBy
from samewire.vault.find.memory import Memory
from samewire.vault.find.screen import Screen
from samewire.vault.store import wrapped
from samewire.vault.store.spellings import unescaped

_SHORTEST_LAYER = 6  # a shorter value holds no other
_DECISIVE = (Ruling.SECRET, Ruling.KEEP)


class Search:
    """Searches the texts of one event, and adds what it finds to `findings`."""

    def __init__(
        self, event: Event, memory: Memory, screen: Screen, findings: Findings, redact: Callable[[str], str]
    ) -> None:
        """`redact` redacts a text that stands in the event in base64."""
        self._redact = redact
        self._typed: set[str] = set()  # the names of password fields that stand in the text being searched
        self._memory, self._screen, self._findings = memory, screen, findings
        self._redaction = memory.redaction
        self._is_row, self._keeps_packed = event.kind == "row", event.packed
        self._from_server = event.sender == "daemon" and event.kind != "request"
        self._is_streamed_answer = self._from_server and event.kind == "message"
        self._from_client = event.sender == "peer" and event.kind != "response"
        self._path_name = memory.path_names.get(event.exchange, "")
        self._is_login = memory.unnamed.is_login(event)
        self._arguments: dict[str, str] = {}  # by variable: the secret argument that a query binds it to

    def in_root(self, root: Field) -> None:
        """Searches a target, a header or a body."""
        header = str(root.place[1]) if root.place[0] == "header" else ""
        self._typed = self._memory.password_fields.named_in(root) if self._from_client else set()
        if root.place == ("cookie",):
            self._in_cookies(root)
        elif header in headers.AUTHORIZATION and self._redaction.ruling(root.place, root.name) != Ruling.KEEP:
            self._findings.fields.append(root)
            for span, name in headers.in_authorization(root.value):
                self._findings.add_named(root, span, name)
        elif header and headers.WITHOUT_CREDENTIALS.fullmatch(header):
            self._visit(root, Opacity.NOTHING)
        else:
            self._note_variables(root)
            self._visit(root, Opacity.SECRET_IF_MET if root.slot == CONTENT and self._from_client else Opacity.SECRET)

    def in_asset(self, body: Field) -> None:
        """Searches a script, style sheet, font or image."""
        found = assets.search(body.value, self._redaction)
        self._add_formatted(body, found.secrets)
        for position in found.password_fields:
            self._memory.password_fields.note(body.value, position)
        if len(body.value) < assets.LARGE:
            self._findings.add_innermost(body)
            return
        self._findings.fields.append(body)
        self._findings.runs[body] = found.runs
        if any(self._memory.store.index.find(found.decoded)):
            for span in found.encoded:
                self._findings.add_innermost(body.inner(FieldSpan((), *span)))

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
        if field.name in ("@type", "type") and field.value.lower() == "password" and field.parent and self._from_server:
            self._memory.password_fields.note(field.parent.value, field.start)
        name, ruling = self._ruling_for(field, other_names)
        if ruling in HIDING and self._hide_whole(field, name, ruling):
            self._findings.fields.append(field)
            return
        if self._screen.is_closed(field):
            return
        if len(field.value) < _SHORTEST_LAYER or self._stays_readable(field, ruling):
            self._findings.add_innermost(field)
            return
        if ruling is Ruling.KEEP:
            opacity = Opacity.NOTHING
        elif wrapped.PACKED.match(field.value) and not self._keeps_packed and self._hide_in_packed(field):
            return
        is_like_a_path = self._is_row and field.value[0] == "/"
        is_base64 = is_like_a_path and looks.opaque_spans(field.value) == [(0, len(field.value))]
        children = None if is_base64 else self._screen.children_of(field)
        if children is None:
            self._in_text(field, opacity, ruling)
        else:
            self._in_layer(field, children, opacity)

    def _hide_in_packed(self, field: Field) -> bool:
        """Searches MessagePack or CBOR as JSON. If it does not parse, all that follows a secret name is hidden."""
        if found := wrapped.packed_in(field.value):
            if redacted := self._redact(found.text):
                self._findings.wrapped.append((field, found._replace(text=wrapped.escaped(redacted))))
            return bool(redacted)
        self._add_named(field, sorted(prose.after_packed_names(field.value, self._may_be_secret))[:1])
        return False

    def _ruling_for(self, field: Field, other_names: Iterable[str]) -> tuple[str, Ruling]:
        """Returns the name of a value that decides, and what the rules say about it."""
        if field.key:
            return "", Ruling.NONE
        name, ruling = self._own_ruling(field)
        if ruling is Ruling.NONE and self._memory.unnamed.is_secret(field, self._is_login):
            return "passcode", Ruling.SECRET
        if ruling in (Ruling.NONE, Ruling.SECRET_IF_RANDOM) and self._is_row and names.is_secret_column(field):
            return "secret", Ruling.SECRET
        if name in self._arguments:
            other_names = [*other_names, self._arguments[name]]
        if self._path_name and names.goes_by_the_path(field, self._from_client):
            other_names = [*other_names, self._path_name]
        was_typed = self._typed and not self._typed.isdisjoint((name, *other_names))
        if was_typed and ruling is not Ruling.ORDINARY and len(field.value) >= typed.SHORTEST:
            other_names = [*other_names, "password"]
        for other in filter(None, other_names):
            if ruling in _DECISIVE:
                break
            said = self._redaction.ruling(field.place, other)
            if said is Ruling.KEEP or said in HIDING:
                name, ruling = other, said
        if field.name == "#segment" and ruling in HIDING and not (len(field.value) >= 8 and looks_random(field.value)):
            return name, Ruling.NONE  # as in `/token/refresh`
        if ruling is Ruling.NONE and (holder := self._secret_name_above(field)):
            return holder, Ruling.SECRET
        return name, ruling

    def _secret_name_above(self, field: Field) -> str:
        """Returns the key, such as `credentials`, that makes a value below it secret, or else an empty text."""
        if len(field.value) < _SHORTEST_LAYER or not self._memory.sieve.suspects_place(field.place):
            return ""
        for key in names.keys_above(field):
            ruling = self._redaction.ruling(field.place, key)
            if ruling is Ruling.SECRET and prose.is_secret_below(key, field.value):
                return key
            if ruling is Ruling.SECRET_IF_RANDOM and key.endswith("s") and looks.is_random(field.value):
                return key
        return ""

    def _own_ruling(self, field: Field) -> tuple[str, Ruling]:
        """A text goes by its element, and a path's segment by the one before it. A binary header ends in `-bin`."""
        name = name_of(field.place[:-1]) if field.name in ("#text", "#segment") else field.name.removesuffix("-bin")
        ruling = self._redaction.ruling(field.place, name) if name else Ruling.NONE
        if ruling is Ruling.NONE and field.codec == "form" and _is_in_a_link(field) and name not in self._typed:
            ruling = self._ruling_in_text(name)
        return name, ruling

    def _hide_whole(self, field: Field, name: str, ruling: Ruling) -> bool:
        """Hides a value that has a secret name, unless it only describes a secret. Returns whether it was hidden."""
        span = headers.without_scheme(field.value)
        if not self._fits(field.value[slice(*span)], ruling):
            return False
        if field.codec == "bare" and "." in field.value:
            return False  # a number with a fraction is a price or a rate
        if self._is_streamed_answer and name == "token" and looks.is_piece_of_text(field.value):
            return False  # a language model's token
        if self._is_row and field.value in ("0", "1"):
            return False  # SQLite has no other booleans, as for `must_change_password`
        # A link that a client signed is signed again, for its scope. One that the daemon issued is carried as it is.
        if self._from_client and not self._memory.store.get(field.value):
            span = headers.without_scope(field.value) or span
        found_by = FoundBy.NAMED if ruling is Ruling.SECRET else FoundBy.NAMED_AND_RANDOM
        return self._findings.add_named(field, span, name, found_by=found_by)

    def _fits(self, value: str, ruling: Ruling) -> bool:
        """Says that a value under a secret name is a secret, and not a word or a server's message about one."""
        if ruling is Ruling.SECRET_IF_RANDOM:
            return looks.is_random(value)
        return ruling is Ruling.SECRET and not (self._from_server and not self._is_row and looks.is_sentence(value))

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
        if ruling is Ruling.KEEP:
            self._findings.add_innermost(field)
            return
        hits_before = len(self._findings.hits)
        if self._typed or self._memory.sieve.mentions_a_name(f"{field.name} {field.value}"):
            self._in_words(field)
        hidden = [hit.span for hit in self._findings.hits[hits_before:]]
        for part in self._beside_base64(field, opacity, hidden):
            self._findings.add_innermost(part)
            if opacity is not Opacity.NOTHING and len(part.value) >= looks.SHORTEST_OPAQUE:
                self._findings.add_opaque(part, opacity)

    def _in_words(self, field: Field) -> None:
        """Finds the secrets in a text that a name or a format gives away."""
        text = field.value
        self._add_named(field, prose.columns(text, self._may_be_secret))
        self._add_named(field, prose.named(text, self._may_be_secret, self._from_server))
        self._add_formatted(field, formats.in_text(text))
        self._add_formatted(field, formats.personal(text, field.name, self._redaction.formats))
        self._add_formatted(field, formats.in_links(text, field.name))
        if self._from_server and ("(" in text or "<" in text):  # a script in a page, or a snippet of one
            self._add_formatted(field, assets.in_code(text, self._redaction))
            for found in re.finditer(typed.HINT, text):
                self._memory.password_fields.note(text, found.start())

    def _beside_base64(self, field: Field, opacity: Opacity, hidden: list[looks.Span]) -> list[Field]:
        """Takes the base64 that has a secret in it out of a text, and returns the parts that are left."""
        if opacity is Opacity.NOTHING or len(field.value) < wrapped.SHORTEST_RUN:
            return [field]
        edges = [0]
        for each in wrapped.texts_in(field.value):
            start, end = each.span
            if any(start < last and first < end for first, last in hidden):
                continue
            if redacted := self._redacted_base64(field.value[start:end], each.text, opacity):
                self._findings.wrapped.append((field, each._replace(text=redacted)))
                edges += each.span
        if len(edges) == 1:
            return [field]
        self._findings.fields.append(field)  # a known secret may hold the base64
        edges.append(len(field.value))
        return [field.inner(FieldSpan((), start, end)) for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def _redacted_base64(self, encoded: str, text: str, opacity: Opacity) -> str:
        """Returns how a text in base64 is stored, or an empty text if it holds no secret or is hidden as a whole."""
        store = self._memory.store
        if earlier := store.wrapped(text):
            return earlier
        if store.get(encoded) or (opacity is Opacity.SECRET and looks.opaque_spans(encoded)):
            return ""
        redacted = self._redact(text)
        is_upload = self._from_client and encoded not in self._memory.ids
        if not redacted and is_upload and ID.search(text) and wrapped.document_in(encoded):
            redacted = text  # replay may have to put other ids in it
        elif OPENING not in redacted or store.get(text):
            return ""
        store.note_wrapped(text, escaped := wrapped.escaped(redacted))
        return escaped

    def _may_be_secret(self, name: str) -> bool:
        return self._ruling_in_text(name) in HIDING

    def _ruling_in_text(self, name: str) -> Ruling:
        """A name in plain text may be that of a link's parameter."""
        ruling = self._redaction.ruling(("query", name), name)
        return Ruling.SECRET if ruling is Ruling.NONE and name in self._typed else ruling

    def _add_named(self, field: Field, values: Iterable[prose.Named]) -> None:
        for span, name, codec in values:
            value = field.value[span[0] : span[1]]
            is_name_for_links = name not in self._typed and self._redaction.ruling(BODY, name) is Ruling.NONE
            if is_name_for_links and codec != "url" and looks.is_prose(value):
                continue  # as in `SIG = "Regards, Ann"`
            if len(name) < 5 and "\0" in field.value and (len(value) < 4 or not value[:4].isprintable()):
                continue  # the bytes of an image spell `pw=` by chance
            if self._fits(value, self._ruling_in_text(name)):
                self._findings.add_named(field, span, "password" if name in self._typed else name, codec)

    def _add_formatted(self, field: Field, values: Iterable[formats.SecretSpan]) -> None:
        for span, name, codec, shape in values:
            self._findings.add_named(field, span, name, codec, shape)


def _is_in_a_link(parameter: Field) -> bool:
    """Says that a `name=value` stands in a link or in a query that is quoted, and not in a form that was posted."""
    document = parameter.parent.document if parameter.parent else None
    return document is None or "x-www-form" not in document.media_type
