"""The `fields` setting, looked up outside the compiled code: for columns and for reports."""

from collections.abc import Mapping
from fnmatch import fnmatchcase


def field_type(fields: Mapping[str, str], path: str) -> str:
    """The type that the model gives `path`. A glob covers what lies under its matches too.

    >>> field_type({"*": "ignore", "log": "text"}, "log.message")
    'text'
    """
    for glob in sorted(fields, key=lambda glob: (-len(glob.replace("*", "")), glob)):
        pattern = glob.replace("[", "[[]")  # only * and ? are special
        if fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}.*"):
            return fields[glob]
    return "auto"
