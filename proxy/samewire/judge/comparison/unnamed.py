"""Takes a value for a time or an id by its shape, in a binary message whose fields have only numbers."""

from samewire.judge.comparison.context import Position
from samewire.model.lazy import regex
from samewire.model.times import DAY, parse_epoch
from samewire.protocols.codecs import is_binary

_NEAR = 366 * DAY  # a long number that is further from now than this is taken for an id
_LONG_NUMBER = regex(r"-?[0-9]{12,20}")


def is_unnamed(here: Position) -> bool:
    """A number of a fixed width stands one level below its field."""
    keys = [key for key in here.place if isinstance(key, str)][-2:]
    return any(map(str.isdigit, keys)) and any(map(is_binary, (here.context.operation.request, here.context.old)))


def are_times(here: Position, old: str, new: str) -> bool:
    """Both must be near, since a random id of 64 bits is now and then a time in nanoseconds."""
    moments = parse_epoch(old), parse_epoch(new)
    return all(each and abs(each.seconds - here.context.offset.now) < _NEAR for each in moments) and is_unnamed(here)


def may_be_id(here: Position, old: str) -> bool:
    """A long number may be one in the answer to a write. Any other value must be used by a later request."""
    is_new_number = here.context.operation.may_create and _LONG_NUMBER.fullmatch(old)
    return bool(is_new_number or here.is_used_later(old)) and is_unnamed(here)
