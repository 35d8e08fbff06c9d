"""Figures beside their targets, as Markdown and JSON, with the machine they were taken on."""

import argparse
import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import psutil

from benchmarks.workloads import cache_folder

_PACKAGES = "stream-nb numba numpy river vowpalwabbit scikit-learn confluent-kafka kafka-python"


class Target(NamedTuple):
    """
    >>> str(Target("≥", 2)), Target("≥", 2).is_met(1.99), Target("<", 200).is_met(150)
    ('≥ 2', False, True)
    """

    relation: str
    bound: float

    def __str__(self) -> str:
        return f"{self.relation} {self.bound:g}"

    def is_met(self, value: float) -> bool:
        bound = self.bound
        outcomes = {
            "≥": value >= bound,
            ">": value > bound,
            "≤": value <= bound,
            "<": value < bound,
        }
        return outcomes[self.relation]


class Figure(msgspec.Struct):
    case: str
    ours: str
    other: str
    value: float
    unit: str = "x"
    target: Target | None = None
    spread: tuple[float, float] | None = None
    runs: Any = None  # what it was worked out from

    @property
    def verdict(self) -> str:
        if not self.target:
            return ""
        return f"{self.target}: " + ("met" if self.target.is_met(self.value) else "**missed**")

    def cells(self) -> list[str]:
        spread = " ({} to {})".format(*map(number, self.spread)) if self.spread else ""
        result = f"{number(self.value)}{self.unit}{spread}"
        return [self.case, self.ours, self.other, result, self.verdict]


def number(value: float) -> str:
    """
    >>> number(123456.7), number(1.2345)
    ('123,457', '1.23')
    """
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table_head(columns: Sequence[str]) -> str:
    return f"{table_row(columns)}\n{'|---' * len(columns)}|"


def table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    installed = {package.name.lower(): package.version for package in distributions()}
    versions = (f"{name} {installed[name]}" for name in _PACKAGES.split() if name in installed)
    return (
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB, {platform.system()}; "
        f"load average at the start {psutil.getloadavg()[0]:.1f}. "
        f"Python {platform.python_version()}, {', '.join(versions)}."
    )


class Report:
    """Prints and saves as it goes, so an interrupted run keeps what it had."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._saved: dict[str, Any] = {"machine": machine()}
        print(self._saved["machine"], flush=True)

    @staticmethod
    def add_option(parser: argparse.ArgumentParser, name: str) -> None:
        default = cache_folder() / f"{name}.json"
        parser.add_argument("--json", type=Path, default=default, help=f"default: {default}")

    def section(self, title: str, figures: Iterable[Figure]) -> None:
        print(f"\n### {title}\n\n{table_head(['Case', 'stream-nb', 'Beside', 'Result', 'Target'])}")
        records = []
        for figure in figures:
            print(table_row(figure.cells()), flush=True)
            met = figure.target.is_met(figure.value) if figure.target else None
            records.append(msgspec.structs.asdict(figure) | {"met": met})
            self.save(title, records)

    def save(self, key: str, value: Any) -> None:
        self._saved[key] = value
        self._path.write_bytes(msgspec.json.format(msgspec.json.encode(self._saved)))
