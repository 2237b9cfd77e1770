"""Redacts the events of one or more files, merges them by time, and writes them as one capture.

All events pass through one vault, twice, before a byte is written: a value may prove secret long after it first
appears. A complaint names a line or an entry, never what stands there.
"""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from samewire.baseline import joined_header, write_capture
from samewire.capture import Header, Reader, replacing
from samewire.capture.outputs import prepare_derived
from samewire.events import Redacted, Request
from samewire.events.rows import AT_START_UP
from samewire.importers.sources import Source, open_sources
from samewire.importers.summary import summary
from samewire.judge import make_plan
from samewire.model.errors import Unverified
from samewire.model.phrases import some
from samewire.model.tags import is_keyed, tags_in
from samewire.protocols import label_of
from samewire.rules import Redaction, load_redaction
from samewire.vault import Vault, supplied_secrets


def import_files(paths: Sequence[Path], out: Path, redact_files: Sequence[Path], environ: Mapping[str, str]) -> str:
    """Writes the capture, and returns what to tell the user. `out` stays as it was if anything fails."""
    prepare_derived(out, paths)
    given_rules, supplied = load_redaction(redact_files), supplied_secrets(environ)
    sources = open_sources(paths)
    _refuse_duplicates(sources)
    redaction = _joined_rules(sources, given_rules)
    vault = _informed_vault(sources, redaction, supplied)
    gaps = [reason for source in sources for reason in source.gaps]
    with replacing(out) as temporary:
        events, filtered = _redacted_again(sources, vault, gaps), sum(source.filtered for source in sources)
        write_capture(temporary, _header(sources, redaction, vault), events, gaps, filtered)
        plan = make_plan(Reader(temporary))
        if not plan.steps:
            notes = [note for source in sources for note in source.notes]
            raise Unverified("; ".join([f"{some(paths)} holds no request that can be replayed", *notes, *gaps[:1]]))
    return summary(paths, sources, out, plan, gaps)


def _redacted_again(sources: Sequence[Source], vault: Vault, gaps: list[str]) -> Iterator[Redacted]:
    """Yields the events of all sources by time, each source in its own order. Adds a gap if the vault overflowed."""
    timelines = [_interleavable(source.events(), index, len(sources)) for index, source in enumerate(sources)]
    for event in heapq.merge(*timelines, key=lambda event: event.time):
        redacted = vault.redact_again(event)
        # A label can quote the path, so it is made after the redaction.
        yield redacted.replace(label=label_of(redacted)) if isinstance(redacted, Request) else redacted
    if vault.forgotten:
        gaps.append("there were more secrets than the vault holds")


def _interleavable(events: Iterable[Redacted], index: int, sources: int) -> Iterator[Redacted]:
    """Gives the exchanges of one source numbers that no other source has."""
    for event in events:
        is_of_start_up = event.kind in ("row", "table") and event.exchange == AT_START_UP
        yield event if is_of_start_up else event.replace(exchange=event.exchange * sources + index)


def _informed_vault(sources: Sequence[Source], redaction: Redaction, supplied: Mapping[str, str]) -> Vault:
    """Returns a vault that knows the secrets of all sources."""
    for source in sources:
        supplied = {**supplied, **source.placeholders}
    vault = Vault(redaction, supplied)
    for source in sources:
        source.show_to(vault)
    if sum(len(source.headers) for source in sources) > 1:
        vault.recognise(lambda: (event.text() for source in sources for event in source.events()))
    return vault


def _refuse_duplicates(sources: Sequence[Source]) -> None:
    """Refuses a file that is given twice, or beside a copy of itself: each of its writes would be sent twice."""
    for one, other in combinations(sources, 2):
        if one.digest == other.digest:
            raise Unverified(f"{one.path} and {other.path} hold the same traffic: name only one of them")


def _joined_rules(sources: Sequence[Source], given: Redaction) -> Redaction:
    """Returns today's shipped rules, then those that the captures added to them, then the new ones. The later wins."""
    shipped = load_redaction([]).lines
    recorded = [line for source in sources for header in source.headers for line in header.redaction]
    added = [line for line in recorded if line not in shipped]
    added_once = reversed(dict.fromkeys(reversed(added)))  # each at its last place
    return Redaction.from_lines([*shipped, *added_once, *given.lines[len(shipped) :]])


def _header(sources: Sequence[Source], redaction: Redaction, vault: Vault) -> Header:
    """Returns one header with all that the sources knew. Their evidence may quote what has now proved secret."""
    headers = [header for source in sources for header in source.headers]
    header = joined_header(headers, [origins for source in sources for origins in source.origins])
    evidence = _hidden(header.evidence, vault.snapshot())
    for tag in tags_in(" ".join(evidence.get("ids", ()))):  # a stored id that is now a secret is known by its tag
        if not is_keyed(tag.id):
            evidence["ids"].append(tag.id)
    return replace(header, redaction=redaction.lines, evidence=evidence)


def _hidden(value: Any, vault: Vault) -> Any:
    """Returns parsed JSON with a tag for each secret that the vault knows."""
    if isinstance(value, dict):
        return {key: _hidden(member, vault) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_hidden(item, vault) for item in value]
    return vault.hide(value) if isinstance(value, str) and vault.holds_secret(value) else value
