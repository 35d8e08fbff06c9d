"""From a path to blocks of bytes, UTF-8 and lines, never waiting for more than is there."""

import codecs
import gzip
import io
import os
import select
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, cast

from stream_nb.model.limits import MAX_EVENT_BYTES
from stream_nb.pipeline.files.chunk import FileError

BLOCK_BYTES = 1 << 18
_SIGNAL_SECONDS = 0.5
MAX_LINE_BYTES = MAX_EVENT_BYTES
TOO_LONG = f"longer than the limit of {MAX_LINE_BYTES:,} bytes"

# A byte that the encoding lacks becomes invalid UTF-8, so it costs its own line and no other.
codecs.register_error(
    "stream_nb.keep_invalid", lambda e: ("\udcff", cast(UnicodeDecodeError, e).end)
)


class _Pipe(io.FileIO):
    """Python handles a signal that comes just before a blocking read only once that read ends."""

    def readinto(self, buffer: Any, /) -> int | None:
        while not select.select([self], [], [], _SIGNAL_SECONDS)[0]:
            pass
        return super().readinto(buffer)


@contextmanager
def open_bytes(path: str) -> Iterator[io.BufferedReader]:
    """The file, or standard input for `-`."""
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        if file.seekable() or os.name != "posix":
            yield cast(io.BufferedReader, file)
        else:
            yield io.BufferedReader(_Pipe(file.fileno(), closefd=False))


def read_blocks(file: io.BufferedReader) -> Iterator[bytes]:
    """Large blocks of a file; whatever has arrived on a pipe. Gzip is known by its content."""
    if file.peek(2).startswith(b"\x1f\x8b"):
        return _gunzip(file)
    return iter(lambda: file.read1(BLOCK_BYTES), b"")


def _gunzip(file: io.BufferedReader) -> Iterator[bytes]:
    block = bytearray()
    with gzip.GzipFile(fileobj=file) as unzipped:
        try:
            while piece := unzipped.read1(BLOCK_BYTES - len(block)):
                block += piece
                if len(block) == BLOCK_BYTES:
                    yield bytes(block)
                    block.clear()
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            yield bytes(block)
            raise FileError(f"the gzip data is damaged or cut short ({error})") from None
    yield bytes(block)


def as_utf8(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    if codecs.lookup(encoding).name == "utf-8":
        return iter(blocks)
    texts = codecs.iterdecode(blocks, encoding, "stream_nb.keep_invalid")
    return (text.encode("utf-8", "surrogatepass") for text in texts)


def whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The lines that each block completes, joined by LF whether they ended in LF, CRLF or CR.

    A line past the limit is cut to a little over it. Only the first of a run can be that long.
    """
    unfinished = b""
    after_cr = False
    for block in filter(None, blocks):
        if after_cr:
            block = block.removeprefix(b"\n")
        after_cr = block.endswith(b"\r")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        ended, newline, rest = block.rpartition(b"\n")
        if newline:
            yield unfinished + ended
            unfinished = rest
        elif len(unfinished) <= MAX_LINE_BYTES:
            unfinished += rest
    if unfinished:
        yield unfinished


def split_lines(blocks: Iterable[bytes]) -> Iterator[list[bytes]]:
    return (run.split(b"\n") for run in whole_lines(blocks))


def decode_lines(lines: list[bytes], first: int, bad: dict[int, str]) -> Iterator[str]:
    """Each line with a newline. One that cannot be read is blank, and noted in `bad`."""
    for number, line in enumerate(lines, first):
        try:
            if len(line) <= MAX_LINE_BYTES:
                yield line.decode().removeprefix("\ufeff") + "\n"
                continue
            bad[number] = TOO_LONG
        except UnicodeDecodeError:
            bad[number] = "not valid in the file's encoding; name the right one with --encoding"
        yield "\n"
