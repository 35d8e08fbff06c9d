"""CSV and TSV: finding the header, and turning the rows below it into events."""

import csv
import itertools
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from stream_nb.pipeline.field_types import field_type
from stream_nb.pipeline.files.cells import Column, DecimalMark, Role, marks_that_fit
from stream_nb.pipeline.files.chunk import Chunk, FileError
from stream_nb.pipeline.files.settings import FileSettings
from stream_nb.pipeline.files.source import MAX_LINE_BYTES, decode_lines, split_lines
from stream_nb.pipeline.settings import PipelineSettings

_DELIMITERS = ",;\t|"
_SNIFFED_LINES = 200
_TITLE_ROWS = 10  # how far down a header is looked for by its label column


class _Rows(NamedTuple):
    cells: list[list[str]]
    lines: list[int]
    bad: dict[int, str]


def read_table(
    blocks: Iterable[bytes],
    settings: FileSettings,
    pipeline: PipelineSettings,
    fields: Mapping[str, str],
) -> Iterator[Chunk]:
    runs = split_lines(blocks)
    head = next(runs, [])
    delimiter = settings.delimiter or sniff_delimiter(head) or ","
    mark = DecimalMark({"point": ".", "comma": ","}.get(settings.decimal_mark), delimiter)
    header = None
    for rows in _parse(itertools.chain([head], runs), delimiter):
        chunk = Chunk(bad=rows.bad)
        if header is None and rows.cells:
            start = _find_header(rows.cells, pipeline.label_field)
            header = _Header(rows.cells[start], rows.lines[start], pipeline, fields, mark)
            if start:
                chunk.notes.append(f"taking line {rows.lines[start]} as the header")
            del rows.cells[: start + 1], rows.lines[: start + 1]
        if header is not None:
            chunk.columns = header.names
            header.fill(chunk, rows)
        yield chunk


def sniff_delimiter(lines: list[bytes]) -> str | None:
    import clevercsv  # slow to load, and JSON never needs it

    sample = b"\n".join(lines[:_SNIFFED_LINES])[:100_000].decode(errors="replace")
    sample = sample.replace("\0", " ")  # which the sniffer refuses, though a cell may hold one
    dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS)
    return dialect.delimiter or None if dialect else None


def _parse(runs: Iterable[list[bytes]], delimiter: str) -> Iterator[_Rows]:
    """The rows that are not blank. A quoted cell may span lines, and so runs of lines."""
    csv.field_size_limit(max(MAX_LINE_BYTES, csv.field_size_limit()))
    pending: list[str] = []
    first = 1  # the number of pending[0]
    for run in itertools.chain(runs, [None]):
        rows = _Rows([], [], {})
        pending += decode_lines(run or [], first + len(pending), rows.bad)
        done = 0
        while done < len(pending):
            start = done
            reader = csv.reader(
                itertools.islice(pending, start, None),
                delimiter=delimiter,
                skipinitialspace=delimiter != " ",
                strict=True,
            )
            try:
                for cells in reader:
                    _add_row(rows, cells, first + done)
                    done = start + reader.line_num
            except csv.Error as error:
                unfinished = run is not None and "end of data" in str(error)
                if unfinished and sum(map(len, pending[done:])) <= MAX_LINE_BYTES:
                    break
                # Go on from the very next line, so that a stray quote swallows nothing.
                if delimiter == "\t":  # many TSV writers never quote: the mark is just text
                    _add_row(rows, pending[done].split("\t"), first + done)
                else:
                    rows.bad[first + done] = "a quoted cell is not closed where it should be"
                done += 1
        del pending[:done]
        first += done
        yield rows


def _add_row(rows: _Rows, cells: list[str], line: int) -> None:
    cells = list(map(str.strip, cells))
    if any(cells):
        rows.cells.append(cells)
        rows.lines.append(line)


def _extent(cells: list[str]) -> int:
    return max(index for index, cell in enumerate(cells, 1) if cell)


def _find_header(rows: list[list[str]], label_field: str) -> int:
    """The row that names the label column, or else the first that is as wide as the data."""
    for index, cells in enumerate(rows[:_TITLE_ROWS]):
        if _extent(cells) > 1 and label_field.casefold() in map(str.casefold, cells):
            return index
    extents = [_extent(cells) for cells in rows[:_SNIFFED_LINES]]
    usual = statistics.median_high(extents)
    return next(index for index, extent in enumerate(extents) if extent >= usual)


class _Header:
    def __init__(
        self,
        cells: list[str],
        line: int,
        pipeline: PipelineSettings,
        fields: Mapping[str, str],
        mark: DecimalMark,
    ) -> None:
        self._cells = cells
        self._width = _extent(cells)
        own: dict[str, Role] = {pipeline.id_field: "id", pipeline.label_field: "text"}
        respelled = {name.casefold(): name for name in own if name not in cells}
        names = {i: respelled.get(cell.casefold(), cell) for i, cell in enumerate(cells) if cell}
        # Whole numbers do name columns: years, or a frame's positions.
        numbers = [cell for cell in cells if marks_that_fit(cell) and not cell.isdigit()]
        if numbers and pipeline.label_field not in names.values():
            raise FileError(f"line {line} holds numbers, not column names; add a header row")
        for name, count in Counter(names.values()).items():
            if count > 1:
                raise FileError(f"line {line}: {count} columns are named {name!r}")
        roles: dict[str, Role] = {"auto": "auto", "number": "number", "counts": "number"}
        self._columns = {
            index: Column(name, own.get(name) or roles.get(field_type(fields, name), "text"), mark)
            for index, name in names.items()
        }
        self.names = list(names.values())
        self._unnamed = [index for index in range(self._width) if index not in names]

    def fill(self, chunk: Chunk, rows: _Rows) -> None:
        """Put the rows into `chunk` as events, and those of another width among its bad lines."""
        width, good, lines = self._width, [], []
        for cells, line in zip(rows.cells, rows.lines, strict=True):
            if len(cells) < width or any(cells[width:]):
                found = len(cells) if len(cells) < width else _extent(cells)
                chunk.bad[line] = f"the header has {width} cells and this row has {found}"
            elif cells != self._cells:  # files joined with `cat` repeat their header
                good.append(cells)
                lines.append(line)
        if not good:
            return
        by_column = list(zip(*good, strict=False))
        for index in [index for index in self._unnamed if any(by_column[index])]:
            chunk.notes.append(f"column {index + 1} has no name, so it is left out")
            self._unnamed.remove(index)
        for index, column in self._columns.items():
            column.observe(by_column[index])
        values = [column.convert(by_column[i], lines) for i, column in self._columns.items()]
        chunk.events = [
            dict(zip(self.names, row, strict=True)) for row in zip(*values, strict=True)
        ]
        chunk.lines = lines
