"""JSON Lines, and JSON that spans lines: an array of objects, or indented objects in a row."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np

from stream_nb.pipeline.files.chunk import Chunk, FileError
from stream_nb.pipeline.files.source import MAX_LINE_BYTES, TOO_LONG, whole_lines
from stream_nb.pipeline.formats.json_objects import decode_objects

_decode_lines = msgspec.json.Decoder(dict).decode_lines
_STRING = rb'"(?:[^"\\\n]++|\\.)*+"'
# Each runs up to the next bracket, or to a quote that its line does not close.
_INSIDE_ITEM = re.compile(rb'(?:[^"{}\[\]]++|%b)*+' % _STRING)
_SCALAR = re.compile(rb'(?:[^"{}\[\],\n]++|%b)++|.' % _STRING)
_BETWEEN_ITEMS = re.compile(rb"[\s,]*+")


def read_json_lines(blocks: Iterable[bytes]) -> Iterator[Chunk]:
    first = 1
    for run in whole_lines(blocks):
        if events := _decode_in_one_call(run):
            numbers = range(first, first + len(events))
            first = numbers.stop
            yield Chunk(events, numbers)
            continue
        lines = run.split(b"\n")
        if len(lines[0]) > MAX_LINE_BYTES:
            yield Chunk(bad={first: TOO_LONG})
            lines[0] = b""
        yield _decode(lines, first)
        first += len(lines)


def _decode_in_one_call(run: bytes) -> list[dict[str, Any]] | None:
    """None unless every line is exactly one object, which msgspec does not insist on.

    No valid value holds `}` and `{` with only a newline between them. So if every newline stands
    between those two, no value spans lines; and if the counts agree, no line has two.
    """
    if len(run) > MAX_LINE_BYTES or not run.startswith(b"{") or not run.endswith(b"}"):
        return None
    text = np.frombuffer(run, np.uint8)
    newlines = np.flatnonzero(text == ord("\n"))
    if (text[newlines - 1] != ord("}")).any() or (text[newlines + 1] != ord("{")).any():
        return None
    try:
        events = _decode_lines(run)
    except (ValueError, RecursionError):
        return None
    return events if len(events) == len(newlines) + 1 else None


def _decode(documents: list[bytes], first: int) -> Chunk:
    events, problems = decode_objects(documents)
    numbers = range(first, first + len(documents))
    if not problems:
        return Chunk(events, numbers)
    return Chunk(
        events,
        [number for number in numbers if number - first not in problems],
        {first + i: problem.reason for i, problem in problems.items() if documents[i].strip()},
    )


def read_json_items(blocks: Iterable[bytes]) -> Iterator[Chunk]:
    """Items are cut out by their brackets and decoded apart, so a bad one costs only itself."""
    cutter = _ItemCutter()
    first = 1
    for block in blocks:
        items = cutter.feed(block)
        chunk = _decode(items, first)
        chunk.unit = "item"
        first += len(items)
        yield chunk
        if len(cutter.rest) > MAX_LINE_BYTES:
            raise FileError(f"item {first} is never closed, or is {TOO_LONG}")
    if cutter.rest.strip() or cutter.in_array:
        raise FileError(f"the JSON is cut short, or a bracket is missing, at item {first}")


class _ItemCutter:
    def __init__(self) -> None:
        self.rest = b""  # from the start of the item that has not ended yet
        self.in_array = False

    def feed(self, block: bytes) -> list[bytes]:
        text, position, items = self.rest + block, 0, []
        while (position := _skip(_BETWEEN_ITEMS, text, position)) < len(text):
            if text.startswith(b"]" if self.in_array else b"[", position):
                self.in_array = not self.in_array
                position += 1
            elif end := _item_end(text, position):
                items.append(text[position:end])
                position = end
            else:
                break
        self.rest = text[position:]
        return items


def _item_end(text: bytes, position: int) -> int | None:
    """Where the value that starts at `position` ends; None if more must be read to tell."""
    if text[position] not in b"{[":
        end = _skip(_SCALAR, text, position)
        unclosed = text[position:end] == b'"' and text.find(b"\n", position) < 0
        return None if unclosed or end == len(text) else end
    depth = 0
    while position < len(text):
        if text[position] in b"{[":
            depth += 1
        elif text[position] in b"}]":
            depth -= 1
            if depth == 0:
                return position + 1
        elif text.find(b"\n", position) < 0:
            return None
        position = _skip(_INSIDE_ITEM, text, position + 1)
    return None


def _skip(pattern: re.Pattern[bytes], text: bytes, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
