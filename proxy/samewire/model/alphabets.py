"""The alphabets that a tag can name. They let replay compare two secrets roughly, and make a stand-in for one.

These names stand in stored captures, so none may change its meaning.
"""

from string import ascii_lowercase, ascii_uppercase, digits

from samewire.model.lazy import regex

# Each alphabet is made of groups of characters. A value has the first alphabet that holds all of its characters.
GROUPS: dict[str, tuple[str, ...]] = {
    "digits": (digits,),
    "hex": (digits, "abcdef"),
    "upperhex": (digits, "ABCDEF"),
    "lower": (ascii_lowercase,),
    "upper": (ascii_uppercase,),
    "base32": (ascii_uppercase, "234567"),
    "loweralnum": (ascii_lowercase, digits),
    "upperalnum": (ascii_uppercase, digits),
    "letters": (ascii_uppercase, ascii_lowercase),
    "alnum": (ascii_uppercase, ascii_lowercase, digits),
    "base64url": (ascii_uppercase, ascii_lowercase, digits, "-_"),
}
BASE64 = ("base64", "base64pad1", "base64pad2")  # by the number of `=` at the end
MASKED = "masked"  # such as `****1234`
WORDS = "words"  # it has white space
SYMBOLS = "symbols"  # anything else

_CHARACTERS = {name: frozenset("".join(groups)) for name, groups in GROUPS.items()}
_BASE64 = regex(r"[A-Za-z0-9+/_-]++(={0,2})")
# Three dots cut a value short. In a long one, such as a bcrypt hash, they can stand by chance.
_MASK = regex(r"[*•●]{3}|…|\A(?=.{,48}\Z).*\.\.\.")
_WHITE_SPACE = regex(r"\s")


def alphabet_of(value: str) -> str:
    """Returns the name of the narrowest alphabet that a value is written in."""
    used = set(value)
    for name, characters in _CHARACTERS.items():
        if used <= characters:
            return name
    if encoded := _BASE64.fullmatch(value):
        return BASE64[len(encoded[1])]
    if _MASK.search(value):
        return MASKED
    return WORDS if _WHITE_SPACE.search(value) else SYMBOLS


def class_of(alphabet: str) -> str:
    """Returns what a value is, whichever characters chance has drawn: digits, a mask, words or a token."""
    return alphabet if alphabet in ("digits", MASKED, WORDS) else "token"
