"""Tells the number of a payment card from other numbers, and from the numbers that are published for tests."""

import re
from collections.abc import Iterator

from samewire.model.lazy import regex
from samewire.vault.looks import Span

HINT = r"(?:^|\D)[2-6]\d{3}(?:\d{9}|[ +-]\d{4}(?:\d\d)?[ +-]\d{4})"  # for RE2
MASK = regex(r"\d{4}[_-]?x[x_-]{4,14}[\d_-]{4,5}")  # a note in a tag, such as `4539_xxxx_xxxx_6467`

NUMBER = regex(
    r"(?<![\w.-])[2-6]\d{3}(?:\d{9,15}|([ -])(?:\d{6}\1\d{4,5}|\d{4}\1\d{4}\1(?:\d{4}\1\d{3}|\d{1,4})))(?![\w-]|\.\d)",
    re.ASCII,
)
# The first digits and the lengths of Visa, Mastercard, Mir, American Express, Diners, JCB, Discover and UnionPay.
_OF_A_NETWORK = regex(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[0689]\d{12}")
_CARD_NAME = regex(r"card|(?:^|_)(?:cc|pan)(?:_|$)")
_ID_NAME = regex(r"(?:^|_)ids?$|^segment$")

_TEST_PREFIX = "400000"  # one gateway alone publishes hundreds of these
_TEST_NUMBERS = """
    4111111111111111 4242424242424242 4012888888881881 4222222222222 4444333322221111 4007000000027 4012000033330026
    4012000077777777 4005519200000004 4009348888881881 4217651111111119 4500600000000061 4917610000000000
    4111111145551142 4988438843884305 4166676667666746 4646464646464644 4012888818888
    5555555555554444 5105105105105100 5200828282828210 5454545454545454 5424000000000015 5500000000000004
    5555444433331111 5555341244441115 2223003122003222 2223000048400011 2222400070000005 2221000000000009
    378282246310005 371449635398431 378734493671000 370000000000002 340000000000009 343434343434343
    6011111111111117 6011000990139424 6011000000000012 6011000000000004 6011981111111113
    30569309025904 38520000023237 36227206271667 36259600000004 38000000000006 3056930009020004
    3530111333300000 3566002020360505 3566111111111113 6200000000000005 6200000000000047 6205500000000000004
"""


def numbers_in(text: str, words: str) -> Iterator[Span]:
    """Yields the card numbers in a text whose name has these words.

    One number in ten has a right check digit. So one that is not written in groups must also be under a card's name,
    or else be of a network and no id.
    """
    for found in NUMBER.finditer(text):
        number = found[0] if passes_luhn(_digits(found[0])) else re.sub(r"(?<=\d{4} \d{4}) \d{3}$", "", found[0])
        digits = _digits(number)
        if not passes_luhn(digits) or digits.startswith(_TEST_PREFIX) or digits in _TEST_NUMBERS.split():
            continue
        is_likely = bool(_OF_A_NETWORK.fullmatch(digits) or _CARD_NAME.search(words))
        if digits != number or (is_likely and not _ID_NAME.search(words)):
            yield found.start(), found.start() + len(number)


def _digits(number: str) -> str:
    return re.sub(r"\D", "", number)


def passes_luhn(digits: str) -> bool:
    """Says that the last digit is the check digit of a card number."""
    total = 0
    for position, digit in enumerate(map(int, reversed(digits))):
        if position % 2:
            digit *= 2
        total += digit // 10 + digit % 10
    return total % 10 == 0


def mask_of(number: str) -> str:
    """Returns a number with only its first and last four digits, which a daemon shows as the brand and `last4`."""
    return (number[:4] + re.sub(r"\d(?=(?:\D?\d){4})", "x", number[4:])).replace(" ", "_")
