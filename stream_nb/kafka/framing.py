"""The prefix that says what a stored record is, and which version of its format it has."""

from typing import NamedTuple

from stream_nb.errors import NewerFormatError


class Frame(NamedTuple):
    """Four bytes of magic, then one of version."""

    magic: bytes
    version: int
    what: str

    def wrap(self, body: bytes) -> bytes:
        return self.magic + bytes([self.version]) + body

    def unwrap(self, value: bytes | None) -> memoryview | None:
        """The body, or None if this is some other kind of record."""
        size = len(self.magic)
        if value is None or len(value) <= size or not value.startswith(self.magic):
            return None
        if value[size] > self.version:
            raise NewerFormatError(
                f"{self.what} has format {value[size]}, and this release reads up to "
                f"{self.version}; upgrade stream-nb"
            )
        return memoryview(value)[size + 1 :]
