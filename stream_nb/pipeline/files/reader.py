"""The one reader behind every command that takes a file."""

import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.files.chunk import Chunk, FileError
from stream_nb.pipeline.files.json_files import read_json_items, read_json_lines
from stream_nb.pipeline.files.settings import FileFormat, FileSettings
from stream_nb.pipeline.files.source import (
    MAX_LINE_BYTES,
    as_utf8,
    decode_lines,
    read_blocks,
    split_lines,
)
from stream_nb.pipeline.files.table import read_table, sniff_delimiter
from stream_nb.pipeline.settings import PipelineSettings

# What Excel and Notepad write, in any region.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp874", "cp932", "gb18030"),
    *("cp949", "big5", *(f"cp{page}" for page in range(1250, 1257))),
)
_A_WHOLE_LINE = re.compile(rb"[\s\0]*+[^\r\n]++[\r\n]")
_SPANS_LINES = re.compile(r"\s*+(\[\s*+(\{|\]?\s*+$)|\{[ \t]*[\r\n])")
_BINARY = re.compile(r"[^\r\n]*[\0-\x08]")  # no header has such characters
_OBJECT_ON_A_LINE = re.compile(r'^[ \t]*\{\s*["}]', re.MULTILINE)


def read_events(
    file: io.BufferedReader,
    name: str = "",
    settings: FileSettings | None = None,
    pipeline: PipelineSettings | None = None,
    model: ModelSettings | None = None,
) -> Iterator[Chunk]:
    r"""The events of `file`, a chunk at a time. Its content decides the format; `name` may help.

    >>> file = io.BufferedReader(io.BytesIO(b"Price;Label\n1,5;cheap\n"))
    >>> [event for chunk in read_events(file) for event in chunk.events]
    [{'Price': 1.5, 'label': 'cheap'}]
    """
    settings, pipeline = settings or FileSettings(), pipeline or PipelineSettings()
    blocks = read_blocks(file)
    head = _first_lines(blocks)
    encoding = settings.encoding or json.detect_encoding(head)
    text = head.decode(encoding, "replace").removeprefix("\ufeff")
    if not text.strip():
        return
    file_format = settings.file_format
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if file_format == "auto":
        file_format = _guess_format(text, suffix)
    if file_format in ("csv", "text") and not settings.encoding and not head.isascii():
        encoding = _guess_encoding(head)
        if not encoding.startswith("utf"):
            yield Chunk(notes=[f"reading it as {encoding}; if that is wrong, give --encoding"])
    utf8 = as_utf8(itertools.chain([head], blocks), encoding)

    if file_format == "jsonl":
        yield from read_json_lines(utf8)
    elif file_format == "json":
        yield from read_json_items(utf8)
    elif file_format == "text":
        yield from _read_text(utf8)
    else:
        _check_is_table(head.decode(encoding, "replace"), suffix, settings)
        yield from read_table(utf8, settings, pipeline, model.fields if model else {})


def _first_lines(blocks: Iterator[bytes]) -> bytes:
    """Enough to tell the format by. On a pipe that is as little as one line."""
    head = b""
    for block in blocks:
        head += block
        if len(head) > MAX_LINE_BYTES or _A_WHOLE_LINE.match(head):
            break
    return head


def _guess_format(text: str, suffix: str) -> FileFormat:
    if _SPANS_LINES.match(text):
        return "json"
    if text.lstrip().startswith("{") or suffix in (".jsonl", ".ndjson", ".json"):
        return "jsonl"
    # JSON Lines whose first line is damaged, as `tail -c` leaves it.
    if suffix not in (".csv", ".tsv") and _OBJECT_ON_A_LINE.search(text, 0, 65536):
        return "jsonl"
    return "csv"


def _guess_encoding(head: bytes) -> str:
    import chardet  # slow to load, and JSON never needs it

    found = chardet.detect(
        head, max_bytes=len(head), include_encodings=_ENCODINGS, compat_names=False
    )
    return found["encoding"] or "utf-8"


def _check_is_table(text: str, suffix: str, settings: FileSettings) -> None:
    if _BINARY.match(text):
        raise FileError("this is not a text file; save it as CSV or JSON Lines, gzipped or not")
    declared = settings.file_format == "csv" or settings.delimiter or suffix in (".csv", ".tsv")
    if not declared and not sniff_delimiter(text.encode().splitlines()):
        raise FileError(
            "this is neither JSON nor a table; give --file-format text for one event a line, "
            "or --file-format csv for one column under a header"
        )


def _read_text(blocks: Iterable[bytes]) -> Iterator[Chunk]:
    first = 1
    for lines in split_lines(blocks):
        bad: dict[int, str] = {}
        texts = enumerate(decode_lines(lines, first, bad), first)
        kept = {number: {"text": text[:-1]} for number, text in texts if text.strip()}
        yield Chunk(list(kept.values()), list(kept), bad)
        first += len(lines)
