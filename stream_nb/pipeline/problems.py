"""Why one message or label could not be used."""

from typing import NamedTuple


class Problem(NamedTuple):
    cause: str  # one of a few fixed words, so it is safe as a metric label
    reason: str  # one sentence for the user
