"""What the commands that read a file share: reports of bad lines, progress, the exit status."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from stream_nb.cli.settings import Settings
from stream_nb.cli.terminal import say
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.files.chunk import Chunk, FileError
from stream_nb.pipeline.files.settings import FileSettings
from stream_nb.pipeline.problems import Problem
from stream_nb.pipeline.settings import PipelineSettings

FileArgument = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="JSON Lines, a JSON array, CSV or TSV, gzipped or not; `-` for standard input.",
    ),
]
_LISTED_FIELDS = 50
_CHUNK_EVENTS = 5000  # bounds the table of probabilities, however short the events

ShowProgress = Callable[[str, int, int], None]  # title, done, total


def _show_nothing(title: str, done: int, total: int) -> None:
    pass


class InputFile:
    """Read its `chunks`, then call `finish`. The command should take `FileSettings`."""

    def __init__(self, path: str, settings: Settings) -> None:
        self.name = "standard input" if path == "-" else path
        self.bad_lines = 0
        self._path = path
        self._settings = settings.build(FileSettings)
        self._pipeline = settings.build(PipelineSettings)
        self._reporting = threading.Lock()  # the reader and the model report from two threads
        self._fields: list[str] = []
        self._unit = "line"
        if path != "-":
            os.stat(path)  # a wrong name should not have to wait for the model to load

    def chunks(
        self,
        model: ModelSettings | None = None,
        show: ShowProgress = _show_nothing,
        *,
        labelled: bool = False,
    ) -> Iterator[Chunk]:
        """`model` may fix the types of a table's columns; `labelled` insists on its label."""
        from stream_nb.pipeline.files.reader import read_events
        from stream_nb.pipeline.files.source import open_bytes

        with open_bytes(self._path) as file:
            size = os.path.getsize(self._path) if self._path != "-" and file.seekable() else 0
            chunks = read_events(file, self._path, self._settings, self._pipeline, model)
            for chunk in self._naming_the_file(chunks):
                self._unit = chunk.unit
                for note in chunk.notes:
                    say(f"{self.name}: {note}")
                self._report(chunk.bad)
                if not self._fields:
                    found = chunk.columns or (key for event in chunk.events[:100] for key in event)
                    self._fields = list(dict.fromkeys(found))
                if labelled and chunk.columns and self._pipeline.label_field not in chunk.columns:
                    raise FileError(self.no_labels())
                for start in range(0, len(chunk.events), _CHUNK_EVENTS):
                    part = slice(start, start + _CHUNK_EVENTS)
                    yield Chunk(chunk.events[part], chunk.lines[part])
                if size:
                    show("Reading", file.tell(), size)

    def report(self, lines: Sequence[int], *problems: Mapping[int, Problem]) -> None:
        """Report rows that the model refused; `lines` gives each row's place in the file."""
        self._report({lines[row]: p.reason for found in problems for row, p in found.items()})

    def no_labels(self) -> str:
        """Why nothing in the file had a label, as far as can be told."""
        field = self._pipeline.label_field
        if not self._fields:
            return f"{self.name} holds no events"
        if field in self._fields:
            return f"{self.name}: no event has a usable label in {field!r}"
        found = ", ".join(map(repr, self._fields[:_LISTED_FIELDS]))
        more = ", ..." if len(self._fields) > _LISTED_FIELDS else ""
        return f"{self.name} has no {field!r}, only {found}{more}; name one with --label-field"

    def finish(self) -> None:
        """Exit non-zero if any line was bad."""
        if self.bad_lines:
            say(f"{self.name}: {self.bad_lines:,} bad {self._unit}{'s' * (self.bad_lines > 1)}")
            raise typer.Exit(1)

    def _report(self, reasons: Mapping[int, str]) -> None:
        with self._reporting:
            self.bad_lines += len(reasons)
            for line in sorted(reasons):
                say(f"{self.name}, {self._unit} {line}: {reasons[line]}")

    def _naming_the_file(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        try:
            yield from chunks
        except FileError as error:
            raise FileError(f"{self.name}: {error}") from None


@contextmanager
def progress_bar() -> Iterator[ShowProgress]:
    """A bar on standard error if that is a terminal, gone at the end."""
    if not sys.stderr.isatty():
        yield _show_nothing
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda title, done, total: bar.update(
            task, description=title, completed=done, total=total
        )
