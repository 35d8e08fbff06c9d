"""Writing users' text to a terminal, where a stray escape sequence would be obeyed."""

import sys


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
    say("compiling for this machine, about a minute; later starts use the cache")
