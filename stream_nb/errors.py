"""Errors whose message is meant for the user, as one line with no traceback."""


class StreamNBError(Exception):
    """Base of every error that names a cause the user can act on."""


class SettingsError(StreamNBError, ValueError):
    """A setting is unknown, invalid, or differs from the one the model was made with."""


class SnapshotError(StreamNBError, ValueError):
    """A snapshot is damaged or is not a snapshot."""


class NewerFormatError(StreamNBError, ValueError):
    """A later release wrote this. Unlike damage, it is no reason to fall back to older state."""


class EventError(StreamNBError, ValueError):
    """An event or its label cannot be used. Nothing was learned from the call that raised it."""
