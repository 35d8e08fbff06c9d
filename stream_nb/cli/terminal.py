"""Writing users' text to a terminal, where a stray escape sequence would be obeyed."""

import sys
from collections.abc import Sequence
from typing import Annotated

import msgspec
import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

COMPILING = "compiling for this machine, about a minute; later starts use the cache"


def printable(text: object) -> str:
    r"""`text` on one line, with control characters spelled out.

    >>> print(printable("red\x1b[31m\nnext"))
    red\x1b[31m\nnext
    """
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(message: object) -> None:
    """One line on standard error, which keeps standard output for results."""
    print(f"stream-nb: {printable(message)}", file=sys.stderr, flush=True)


def announce_compiling() -> None:
    say(COMPILING)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def print_bytes(data: bytes) -> None:
    rest = memoryview(data)
    while rest:  # under PYTHONUNBUFFERED a write may take only a part
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


def print_json(value: object) -> None:
    print_bytes(msgspec.json.encode(value) + b"\n")


def print_table(
    headings: Sequence[str], rows: Sequence[Sequence[object]], text_columns: int = 1
) -> None:
    """After a blank line; nothing if there are no rows. Columns past the text are set right."""
    from rich.cells import cell_len  # a Chinese character is two cells wide

    if not rows:
        return
    lines = [list(map(printable, row)) for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [
            cell + gap if column < text_columns else gap + cell
            for column, (cell, gap) in enumerate(zip(line, gaps, strict=True))
        ]
        print("  ".join(cells).rstrip())
