"""The two ways in which reading a message fails: for good, or for now."""

from stream_nb.errors import StreamNBError
from stream_nb.pipeline.problems import Problem


class Unreadable(Exception):
    """The message itself is at fault, so it becomes a dead letter."""

    def __init__(self, reason: str, cause: str = "unreadable") -> None:
        super().__init__(reason)
        self.problem = Problem(cause, reason)


class RegistryUnavailable(StreamNBError):
    """A schema could not be fetched. Nothing of the batch was used: wait, then read it again."""
