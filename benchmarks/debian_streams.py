"""Streams that no constant was chosen on, made from a Debian machine's own files.

python -m benchmarks.debian_streams FOLDER
"""

import gettext
import gzip
import json
import random
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_LANGUAGES = ("ru", "ja", "ko", "de", "tr", "vi", "zh_CN", "uk")
_PROGRAMS = ("git", "coreutils", "gnupg2", "bash", "dpkg", "tar", "wget", "glib20", "libc", "apt")
_MOST_EVENTS, _PAGES_IN_A_SECTION = 6000, 700
# Comments, macro definitions and the title line, which names the section.
_NOT_TEXT = ('.\\"', ".TH", ".Dt", ".IX", "'", ".ds", ".if", ".ie", ".el", ".de", ".nr")
_REQUEST, _ESCAPE = re.compile(r"^\.\w+ ?"), re.compile(r"\\f.|\\&|\\(?=-)")

Examples = Iterator[tuple[str, str]]


def messages(language: str) -> Examples:
    """Translated messages, labelled with their program."""
    for program in _PROGRAMS:
        with suppress(OSError):
            catalogue = gettext.translation(program, "/usr/share/locale", [language])._catalog
            texts = {text for key, text in catalogue.items() if key and len(text) > 12}
            yield from ((text, program) for text in sorted(texts))


def manual_pages() -> Examples:
    """The first 8,000 characters of each, labelled with its section."""
    sections = {}
    for section in "13578":
        pages = sorted(Path(f"/usr/share/man/man{section}").glob("*.gz"))
        pages = [page for page in pages if not page.is_symlink()]
        random.Random(0).shuffle(pages)
        for page in pages[:_PAGES_IN_A_SECTION]:
            lines = gzip.decompress(page.read_bytes()).decode(errors="replace").splitlines()
            kept = (_REQUEST.sub("", line) for line in lines if not line.startswith(_NOT_TEXT))
            sections[_ESCAPE.sub("", " ".join(kept))[:8000]] = section
    return ((text, section) for text, section in sections.items() if len(text) > 1000)


def write(path: Path, examples: Examples) -> None:
    lines = [json.dumps({"text": text, "label": label}) + "\n" for text, label in examples]
    random.Random(0).shuffle(lines)
    if lines:
        path.write_text("".join(lines[:_MOST_EVENTS]))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    write(folder / "manual_pages.jsonl", manual_pages())
    for language in _LANGUAGES:
        write(folder / f"messages_{language}.jsonl", messages(language))
