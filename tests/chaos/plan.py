"""What one chaos run does. The seed fixes the events and the faults, though not their timing."""

import random
from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal["kill worker", "freeze worker", "kill broker", "scale up", "scale down"]

# Shorter than the defaults, so that more faults fit in and strike a fleet that is at work.
SESSION_SECONDS = 3
TRANSACTION_SECONDS = 4
PARTITIONS = 6

_ROUND: tuple[Kind, ...] = (
    *["kill worker"] * 3,
    *["freeze worker"] * 2,
    "kill broker",
    *["scale up", "scale down"] * 2,
)
_OVERLAP_SHARE = 0.3


class Fault(NamedTuple):
    kind: Kind
    target: int  # modulo the number of candidates
    seconds: float  # until the restart or the thaw
    pause: float  # before the fault
    overlaps: bool  # does not wait for the fleet to get over the fault before it


@dataclass(frozen=True)
class Plan:
    seed: int = 1
    brokers: int = 3
    workers: int = 3
    events: int = 1_000_000  # at least: they keep coming for as long as the faults do
    rate: int = 4000  # events a second, at most
    faults: int = 110
    snapshot_seconds: int = 15
    label_window: int = 15  # seconds, so that labels expire during the run; 0 for no late labels

    def draw_faults(self) -> list[Fault]:
        """In shuffled rounds, so that a short run has every kind too."""
        rng = random.Random(self.seed)
        # A lone broker that is killed in mid-transaction can come back with it open for ever.
        possible = [kind for kind in _ROUND if kind != "kill broker" or self.brokers > 1]
        kinds: list[Kind] = []
        while len(kinds) < self.faults:
            kinds += rng.sample(possible, len(possible))
        return [
            Fault(
                kind,
                target=rng.randrange(60),
                seconds=rng.uniform(0, 3) + (SESSION_SECONDS + 1) * (kind == "freeze worker"),
                pause=rng.uniform(0, 1.5),
                overlaps=rng.random() < _OVERLAP_SHARE,
            )
            for kind in kinds[: self.faults]
        ]


SHORT = Plan(brokers=1, events=30_000, rate=1000, faults=9, snapshot_seconds=5)
