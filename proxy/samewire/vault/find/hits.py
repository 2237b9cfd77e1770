"""A hit is one occurrence of a secret in an event. It is what `find` hands to `tag`."""

from enum import IntEnum
from typing import NamedTuple

from samewire.bodies.layers import Field
from samewire.vault.looks import Span
from samewire.vault.store.secrets import Secret


class FoundBy(IntEnum):
    """How a secret was found. Of two hits with the same span, the lower number wins."""

    NAMED = 0  # its name or format says that it is secret
    PLACE = 1  # the capture has a tag here
    NAMED_AND_RANDOM = 2  # its name says that it may be secret, and it looks random
    KNOWN = 3
    PIECE = 4  # of a known secret
    OPAQUE = 5


class Hit(NamedTuple):
    field: Field
    span: Span  # in the field's value
    secret: Secret
    found_by: FoundBy
    piece: Span | None = None  # of the secret
    spellings: tuple[str, ...] = ()  # how the secret is spelled within the field; empty names do not count
    name: str = ""  # what the secret goes by, if its name or format gave it away
