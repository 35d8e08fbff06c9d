"""The snapshot file: a model as plain data. docs/snapshot-file.md describes it for other readers.

    magic (8 bytes) | format version (u32) | header size (u32) | header (JSON) | arrays | SHA-256

The arrays follow each other in the order and with the shapes of `storage.shapes`.
"""

import hashlib
import math
import struct
from collections.abc import Hashable
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_nb.errors import NewerFormatError, SettingsError, SnapshotError
from stream_nb.model import storage
from stream_nb.model.kernel import layout
from stream_nb.model.settings import ModelSettings

FORMAT_VERSION = 1
_MAGIC = b"STREAMNB"
_PREFIX = struct.Struct("<8sII")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class _Header(msgspec.Struct, forbid_unknown_fields=True):
    settings: ModelSettings
    labels: list[Any]


def _storable(label: Hashable) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, tuple):
        return list(map(_storable, label))
    if type(label) not in (str, int, float, bool) or label in (math.inf, -math.inf):
        raise SnapshotError(
            f"a snapshot holds data only, so it cannot hold the class {label!r}; "
            "use strings, finite numbers, booleans or tuples of them"
        )
    return label


def _hashable(label: Any) -> Hashable:
    return tuple(map(_hashable, label)) if isinstance(label, list) else label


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
        header = _Header(self.settings, list(map(_storable, self.labels)))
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
        _check(frozen)
    except (msgspec.DecodeError, SettingsError, ValueError, TypeError, OverflowError) as error:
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


def _check(frozen: Frozen) -> None:
    """Compiled code does not check positions, so a file must not be able to point outside."""
    head = frozen.arrays["head"][0]
    fields, features, cells = (frozen.arrays[name] for name in ("fields", "features", "cells"))
    blocks = 2.0 ** np.frexp(features["cell_count"] - 1.0)[1]
    name_ends, word_ends = np.cumsum(fields["name_size"]), np.cumsum(features["word_size"])
    checks = {
        "classes": len(set(frozen.labels)) == head.classes <= frozen.settings.max_classes,
        "unit": 1 <= head.unit < math.inf,
        "names": fields["name_at"] + fields["name_size"] == name_ends,
        "size of names": fields["name_size"].sum() == head.names,
        "words": features["word_at"] + features["word_size"] == word_ends,
        "size of words": features["word_size"].sum() == head.words,
        "views": features["view_id"] < layout.COUNTED_VIEWS,
        "blocks": (features["cell_count"] > 0) & (features["first_cell"] + blocks <= head.cells),
        "cells": (cells["label"] < head.classes) & (cells["owner"] < head.features),
        "counts": (cells["plain"] >= 0) & (cells["hard"] >= 0),
    }
    for name, holds in checks.items():
        if not np.all(holds):
            raise ValueError(f"its {name} do not add up")
