"""The snapshot file: a model as plain data. docs/snapshot-file.md describes it for other readers.

    magic (8 bytes) | format version (u32) | header size (u32) | header (JSON) | arrays | SHA-256

The arrays follow each other in the order and with the shapes of `storage.shapes`.
"""

import hashlib
import math
import re
import struct
from collections.abc import Hashable
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_nb.errors import NewerFormatError, SnapshotError
from stream_nb.model import storage
from stream_nb.model.kernel import layout
from stream_nb.model.settings import ModelSettings
from stream_nb.model.soundness import check_state

FORMAT_VERSION = 1
_MAGIC = b"STREAMNB"
_PREFIX = struct.Struct("<8sII")
_SURROGATE = re.compile("[\ud800-\udfff]")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class _Header(msgspec.Struct, forbid_unknown_fields=True):
    settings: ModelSettings
    labels: list[Any]


def _storable(label: Hashable) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, tuple):
        return list(map(_storable, label))
    is_text = type(label) is str and not _SURROGATE.search(label)
    if not (
        is_text or type(label) in (int, bool) or (type(label) is float and math.isfinite(label))
    ):
        raise SnapshotError(
            f"a snapshot holds data only, so it cannot hold the class {label!r}; "
            "use strings, finite numbers, booleans or tuples of them"
        )
    return label


def _hashable(label: Any) -> Hashable:
    return tuple(map(_hashable, label)) if isinstance(label, list) else _storable(label)


class Frozen(NamedTuple):
    """A model's learned state, apart from the model."""

    settings: ModelSettings
    labels: list[Hashable]
    arrays: storage.Arrays

    @property
    def version(self) -> int:
        return int(self.arrays["head"][0].version)

    def parts(self) -> list[bytes | memoryview]:
        """The snapshot in pieces, the last of which is the checksum. The arrays are not copied."""
        # Converted, so that a half-life of 7 is written as the 7.0 that would be read back.
        settings = msgspec.convert(msgspec.to_builtins(self.settings), ModelSettings)
        header = _Header(settings, list(map(_storable, self.labels)))
        encoded = msgspec.json.encode(header, order="deterministic")
        parts: list[bytes | memoryview] = [_PREFIX.pack(_MAGIC, FORMAT_VERSION, len(encoded))]
        parts += [encoded, *(array.ravel().view(np.uint8).data for array in self.arrays.values())]
        checksum = hashlib.sha256()
        for part in parts:
            checksum.update(part)
        return [*parts, checksum.digest()]

    def to_bytes(self) -> bytes:
        return b"".join(self.parts())


def parse(data: bytes | bytearray | memoryview) -> Frozen:
    view = memoryview(data)
    if view[: len(_MAGIC)] != _MAGIC:
        raise SnapshotError("this is not a stream-nb snapshot")
    body, checksum = view[:-_CHECKSUM_BYTES], view[-_CHECKSUM_BYTES:]
    # Checked before the version, so that a flipped bit there is not taken for a newer release.
    if len(body) < _PREFIX.size or hashlib.sha256(body).digest() != checksum:
        raise SnapshotError("the snapshot is damaged or cut short: its checksum does not match")
    _, version, header_size = _PREFIX.unpack_from(body)
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"the snapshot has format version {version} and this release reads up to "
            f"{FORMAT_VERSION}; upgrade stream-nb"
        )
    try:
        header = msgspec.json.decode(body[_PREFIX.size :][:header_size], type=_Header)
        arrays = _read_arrays(body[_PREFIX.size + header_size :])
        frozen = Frozen(header.settings, list(map(_hashable, header.labels)), arrays)
        check_state(*frozen)
    except (msgspec.DecodeError, ValueError, OverflowError, RecursionError) as error:
        raise SnapshotError(f"the snapshot is not well formed: {error}") from None
    return frozen


def _read_arrays(body: memoryview) -> storage.Arrays:
    arrays, at = {}, 0
    for name, (dtype, shape) in storage.shapes(np.frombuffer(body, layout.HEAD, 1)[0]).items():
        if min(shape) < 0:
            raise ValueError(f"{name} has a negative size")
        arrays[name] = storage.clone(
            np.frombuffer(body, dtype, math.prod(shape), at).reshape(shape)
        )
        at += arrays[name].nbytes
    if at != len(body):
        raise ValueError("it is longer than its arrays")
    return arrays
