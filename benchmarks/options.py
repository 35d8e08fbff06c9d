"""What one run of the speed benchmark covers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from benchmarks.workloads import Workload

_FEWEST_EVENTS = 20


@dataclass
class Options:
    workloads: dict[str, Workload]
    broker: Callable[[], str]  # starts one at the first call
    chosen: Sequence[str] = ()
    sizes: Sequence[str] = ("small", "large")
    scale: float = 1.0
    repeats: int = 3

    def pick(self, *usual: str) -> list[Workload]:
        """The workloads asked for, or else those of a row's usual ones that exist."""
        return [self.workloads[name] for name in self.chosen or usual if name in self.workloads]

    def scaled(self, events: int) -> int:
        return max(_FEWEST_EVENTS, round(events * self.scale))

    def counts(self, workload: Workload) -> list[int]:
        return sorted({self.scaled(getattr(workload, size)) for size in self.sizes})

    def cases(self, *usual: str) -> Iterator[tuple[Workload, int]]:
        """Each workload at its largest size only."""
        return ((workload, self.counts(workload)[-1]) for workload in self.pick(*usual))

    def seconds(self, usual: float) -> float:
        """A time allowance, which shrinks with a trial run."""
        return usual * max(0.1, self.scale)
