"""Writing a file so that a crash leaves the old one or the new one, never a part."""

import glob
import os
import uuid
from collections.abc import Iterable
from pathlib import Path

_DRAFT_NAME_CHARS = 40


def remove_drafts(folder: Path, prefix: str) -> None:
    """Delete what a crash left of files whose names begin with `prefix`."""
    for draft in folder.glob(f".{glob.escape(prefix[:_DRAFT_NAME_CHARS])}*.{'?' * 32}.tmp"):
        draft.unlink(missing_ok=True)


def write_atomically(path: str | os.PathLike[str], parts: Iterable[bytes | memoryview]) -> None:
    """Write beside `path`, fsync, then rename over it."""
    if os.path.exists(path) and not os.path.isfile(path):  # a rename would replace /dev/null
        with open(path, "wb") as stream:
            stream.writelines(parts)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:_DRAFT_NAME_CHARS]}.{uuid.uuid4().hex}.tmp")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with file:
            if target.exists():  # a file that its owner made private stays private
                draft.chmod(target.stat().st_mode)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # the rename itself lasts only once its folder is synced
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
