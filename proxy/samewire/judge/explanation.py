"""Why two different values are no difference."""

from enum import StrEnum
from typing import NamedTuple

from samewire.bodies.values import ABSENT, Tree
from samewire.model.places import Place
from samewire.rules import Rule


class Reason(StrEnum):
    """What samewire explains without a rule, in the words that reports use."""

    ID = "ids"
    SECRET = "secrets"
    UNCOMPARED_SECRET = "secrets that could not be compared"
    ETAG = "ETags"
    FILE_DATE = "dates of files"
    ASSET_NAME = "names of assets"
    TIME = "times"
    ADDRESS = "the server's address"
    RARE_NOISE = "what the old build showed too"


class Explanation(NamedTuple):
    reason: Reason | Rule
    place: Place = ()  # empty where a rule decided what is sent, and not what is compared
    old: Tree = ABSENT
    new: Tree = ABSENT
    guess: bool = False  # nothing but the looks of the two values says that they mean the same
