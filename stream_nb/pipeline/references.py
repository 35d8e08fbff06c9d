"""Values that stand for a secret kept elsewhere: ${env:NAME} and ${file:PATH}."""

import os
import re
from pathlib import Path

from stream_nb.errors import SettingsError

_REFERENCE = re.compile(r"\$\{(env|file):([^}]+)\}")


def resolve(setting: str, value: str) -> str:
    """What the value refers to, or the value itself. `setting` names it in errors."""
    reference = _REFERENCE.fullmatch(value)
    if not reference:
        return value
    kind, place = reference.groups()
    if kind == "file":
        return read_text(setting, place)
    if place not in os.environ:
        raise SettingsError(f"{setting}: the environment variable {place} is not set")
    return os.environ[place]


def read_text(setting: str, path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8").rstrip("\r\n")
    except OSError as error:
        raise SettingsError(f"{setting}: cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{setting}: {path} is not UTF-8 text") from None
