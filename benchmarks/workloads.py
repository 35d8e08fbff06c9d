"""What the benchmarks run on: synthetic streams of any size, and real ones from a folder.

`python -m benchmarks.workloads short_text 100000` prints the path of such a JSON Lines file.
"""

import gzip
import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import msgspec

from benchmarks import synthetic
from benchmarks.synthetic import Event, Maker

# A large run of a real stream stays within both, so that Vowpal Wabbit needs only seconds.
_LARGE_BYTES = 30_000_000
_LARGE_CLASS_SCORES = 3_000_000


def cache_folder() -> Path:
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("BENCHMARK_CACHE") or root / "stream-nb-benchmarks")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(*files: str | Path) -> str:
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()[:12]


def cached(name: str, lines: Callable[[], Iterable[bytes]]) -> Path:
    """A file in the cache, written once. Its name must hold all that its content depends on."""
    path = cache_folder() / name
    if not path.exists():
        partial = path.with_name(f"{name}.{os.getpid()}")
        with partial.open("wb") as file:
            file.writelines(line + b"\n" for line in lines())
        partial.rename(path)
    return path


def read_lines(path: Path, limit: int | None = None) -> list[bytes]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        return list(islice(filter(None, map(bytes.strip, file)), limit))


def read_events(path: Path, limit: int | None = None) -> list[Event]:
    return list(map(msgspec.json.decode, read_lines(path, limit)))


@dataclass(frozen=True)
class Workload:
    name: str
    small: int
    large: int
    version: str  # changes with the content
    lines: Callable[[int], Iterator[bytes]]
    length: int | None = None  # of a real stream, which is repeated to go further

    def file(self, events: int) -> Path:
        return cached(f"{self.name}-{events}-{self.version}.jsonl", lambda: self.lines(events))

    def title(self, events: int) -> str:
        repeats = events / (self.length or events)
        return f"{self.name}, {events:,}" + (f" ({repeats:.3g} passes)" if repeats > 1 else "")


def generated(name: str, make: Maker, large: int) -> Workload:
    def lines(events: int) -> Iterator[bytes]:
        return map(msgspec.json.encode, synthetic.stream(make, events))

    return Workload(name, large // 10, large, digest(synthetic.__file__), lines)


SYNTHETIC = {
    workload.name: workload
    for workload in (
        generated("short_text", synthetic.short_text, 300_000),
        generated("long_text", synthetic.long_text, 10_000),
        generated("logs", synthetic.log_events, 100_000),
        generated("77_classes", synthetic.many_classes, 40_000),
        generated("numeric", synthetic.numeric_events, 300_000),
    )
}


def stream_files(folder: Path) -> dict[str, Path]:
    """The labelled JSON Lines files of a folder, gzipped or not, by name."""
    paths = sorted([*folder.glob("*.jsonl"), *folder.glob("*.jsonl.gz")])
    if not paths:
        sys.exit(f"there is no .jsonl or .jsonl.gz file in {folder}")
    return {path.name.removesuffix(".gz").removesuffix(".jsonl"): path for path in paths}


def real(name: str, path: Path) -> Workload:
    """Small is the stream once. Large repeats it, which brings no new words."""
    lines = read_lines(path)
    classes = len({msgspec.json.decode(line)["label"] for line in lines})
    by_size = _LARGE_BYTES // sum(map(len, lines))
    passes = max(1, min(by_size, _LARGE_CLASS_SCORES // (classes + 8) // len(lines)))
    return Workload(
        name,
        small=len(lines),
        large=passes * len(lines),
        version=digest(path),
        lines=lambda events: islice(cycle(lines), events),
        length=len(lines),
    )


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in SYNTHETIC:
        sys.exit(f"usage: python -m benchmarks.workloads {'|'.join(SYNTHETIC)} EVENTS")
    print(SYNTHETIC[sys.argv[1]].file(int(sys.argv[2])))
