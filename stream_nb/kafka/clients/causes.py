"""What the broker's error codes mean for us, the same on both clients."""

from stream_nb.kafka.clients.errors import (
    AccessError,
    ClientError,
    FatalError,
    MissingTopicError,
    TooLargeError,
)

_SEE_CHECK = " (`stream-nb check` lists the permissions needed)"

# Codes of the Kafka protocol for which no retry, abort or new producer would help.
_LASTING: dict[int, tuple[type[FatalError], str]] = {
    10: (TooLargeError, "a message is over the size limit (the topic's max.message.bytes)"),
    17: (FatalError, "the topic name is not valid"),
    18: (TooLargeError, "a batch is larger than the topic's segment.bytes"),
    23: (FatalError, "the group is in use by another kind of consumer; choose another name"),
    26: (FatalError, "the broker does not allow this session.timeout.ms"),
    29: (AccessError, "a permission on the topic is missing" + _SEE_CHECK),
    30: (AccessError, "a permission on the group is missing" + _SEE_CHECK),
    31: (AccessError, "a permission on the cluster is missing" + _SEE_CHECK),
    32: (FatalError, "the topic does not accept the message's timestamp"),
    50: (FatalError, "the broker does not allow this transaction.timeout.ms"),
    53: (AccessError, "a permission on the transactional id is missing" + _SEE_CHECK),
    81: (FatalError, "the group has as many members as the broker allows"),
    82: (FatalError, "another worker has the same group.instance.id"),
    87: (FatalError, "the topic refused a message; a compacted topic needs a key on each"),
}


def lasting_error(code: int, doing: str) -> ClientError | None:
    """The error to raise for a code that only the operator can mend."""
    if code not in _LASTING:
        return None
    kind, cause = _LASTING[code]
    return kind(f"cannot {doing}: {cause}")


def missing_topic(doing: str) -> MissingTopicError:
    return MissingTopicError(f"cannot {doing}: no such topic or partition")


def unreachable(servers: str, seconds: float, detail: str) -> FatalError:
    return FatalError(
        f"no Kafka broker answered at {servers} within {seconds:g} s; "
        f"check bootstrap_servers and security.protocol ({detail})"
    )


def refused(servers: str, detail: str) -> AccessError:
    return AccessError(f"authentication failed at {servers} ({detail})")


def untrusted(servers: str, detail: str) -> AccessError:
    return AccessError(f"the TLS handshake with {servers} failed ({detail})")
