"""Every failure of a Kafka client, sorted by what the caller should do about it."""

from stream_nb.errors import StreamNBError


class ClientError(StreamNBError):
    """Base of the three kinds below. The message is one line and holds no secret."""


class RetriableError(ClientError):
    """The cluster did not answer in time or is changing leaders: make the same call again."""


class AbortableError(ClientError):
    """The open transaction did not commit and never will: abort it, rewind and go on."""


class FatalError(ClientError):
    """The object that raised this is of no more use."""


class ProducerLostError(FatalError):
    """The producer was fenced or gave up, so its last transaction may or may not have committed.

    Close it and open one with the same transactional id, which settles that transaction.
    The group's committed offsets then say which way it went.
    """


class AccessError(FatalError):
    """The cluster refused the credentials, or a permission is missing."""


class MissingTopicError(FatalError):
    """A topic does not exist."""


class TooLargeError(FatalError):
    """A message is over the producer's or the topic's size limit, so a retry would fail again."""


class TrimmedError(ClientError):
    """A reader's position is no longer in the log. The reader works again after a seek."""
