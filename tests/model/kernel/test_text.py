"""The tokeniser reads text in blocks of bits. A plain loop over characters is the oracle."""

import itertools
import random
import unicodedata
from collections import Counter

import pytest

from stream_nb import NaiveBayes
from stream_nb.model.kernel.text import normalise
from tests.support.models import plain_counts

ALPHABETS = [
    "ab ",
    "aZ9 _.\t\0\x7f",
    "aé漢 ",
    "Яж😀\u2003ก\u0301x",
    "abcdefghijklmnopqrstuvwxyz" * 2 + " ",
]


def role(character):
    category = unicodedata.category(character)
    if category[0] == "Z" or category in ("Cc", "Cf"):
        return "space"
    return "word" if category[0] in "LMN" and character not in "漢ก" else "alone"


def tokens(text):
    for kind, run in itertools.groupby(normalise(text), role):
        characters = "".join(run)
        yield from {"word": [characters], "alone": characters, "space": []}[kind]


@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_tokens_are_the_same_wherever_a_block_ends(alphabet):
    rng = random.Random(0)
    for size in range(1, 200):
        text = "".join(rng.choices(alphabet, k=size))
        expected = Counter(tokens(text))
        if any(len(token.encode()) > 67 for token in expected):  # its spelling would be cut
            continue
        model = NaiveBayes(scoring="textbook")
        model.learn_one({"text": text}, "x")
        counted = {word: count for (_, _, word, _), count in plain_counts(model).items() if word}
        assert counted == expected, text
