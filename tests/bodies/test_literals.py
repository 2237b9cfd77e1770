"""A long body is searched by a library, and a short one by Python. Both must find the same."""

import random
import re

import pytest

from samewire.model.literals import LONG, holds, starts_of

LETTERS = "aab?é€😀\udc80\n"


@pytest.mark.parametrize("length", [40, LONG - 1, LONG, 2 * LONG])
def test_a_fixed_text_is_found_where_a_regular_expression_finds_it(length):
    chance = random.Random(length)
    text = "".join(chance.choices(LETTERS, k=length))
    for _ in range(100):
        literal = "".join(chance.choices(chance.choice(["ab", LETTERS]), k=chance.randint(1, 9)))
        expected = [match.start() for match in re.finditer(re.escape(literal), text)]
        assert starts_of(text, literal) == expected, literal
        assert holds(text, literal) == bool(expected), literal


def test_long_texts_of_one_length_are_told_apart():
    filler = "é" * LONG
    texts = [f"{filler}token", f"{filler}taken", f"token{filler}"] * 2
    assert [starts_of(text, "token") for text in texts] == [[LONG], [], [0]] * 2
