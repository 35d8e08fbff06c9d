"""Can a service run on this cluster? Finds out without changing a topic or joining the group."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Literal

from stream_nb.kafka.clients.base import Client
from stream_nb.kafka.clients.errors import AccessError, ClientError
from stream_nb.kafka.clients.waiting import REQUEST_SECONDS, retry
from stream_nb.kafka.topics import Need, topic_problems

_READS = ("Read", "DescribeConfigs")
_WRITES = ("Write", "DescribeConfigs")
_KEEPS = ("Read", "Write", "Delete", "DescribeConfigs")
# Delete is for trimming. Kafka grants Describe along with Read or Write.
_OPERATIONS = {
    "input": _READS,
    "output": _WRITES,
    "dead letters": _WRITES,
    "journal": _KEEPS,
    "snapshots": _KEEPS,
    "labels": _READS,
    "pending": _KEEPS,
}


@dataclass
class Requirement:
    """One resource, the operations needed on it, and what was found."""

    kind: Literal["topic", "group", "transactional-id"]
    name: str
    role: str
    operations: list[str]
    is_prefix: bool = False
    state: str = "ok"
    problems: list[str] = field(default_factory=list)

    def acl_arguments(self) -> str:
        """For kafka-acls.sh.

        >>> Requirement("group", "spam", "", ["Read"]).acl_arguments()
        '--group spam --operation Read'
        """
        pattern = " --resource-pattern-type prefixed" * self.is_prefix
        operations = "".join(f" --operation {operation}" for operation in self.operations)
        return f"--{self.kind} {self.name}{pattern}{operations}"


def check_service(client: Client, name: str, needs: Sequence[Need]) -> list[Requirement]:
    group = Requirement("group", name, "consumer group", ["Read"])
    _attempt(group, lambda: _compare(group, client.permissions(None)))
    ids = Requirement("transactional-id", f"{name}.", "transactions", ["Write"], is_prefix=True)
    _attempt(ids, lambda: _open_producer(client, f"{ids.name}{uuid.uuid4()}"))
    return [*(_check_topic(client, need) for need in needs), group, ids]


def _open_producer(client: Client, transactional_id: str) -> None:
    with closing(client.producer(transactional_id)):
        pass


def _check_topic(client: Client, need: Need) -> Requirement:
    topic = Requirement("topic", need.name, need.role, list(_OPERATIONS[need.role]))
    is_ours_to_create = "Write" in topic.operations

    def look() -> None:
        if client.topics([need.name]):
            _compare(topic, client.permissions(need.name))
            if not topic.problems:
                topic.problems += topic_problems(client, need)
        elif is_ours_to_create:
            topic.operations = list(dict.fromkeys([*topic.operations, "Create"]))
            topic.state = "will be created"
            try:
                client.validate_topic(need.name, need.config)
            except AccessError:
                topic.problems.append(f"topic {need.name} does not exist, and Create is denied")
        else:
            topic.problems.append(f"the {need.role} topic {need.name} does not exist")

    if not _attempt(topic, look) and is_ours_to_create:
        # Without permission there is no telling whether it exists.
        topic.operations = list(dict.fromkeys([*topic.operations, "Create"]))
    return topic


def _compare(requirement: Requirement, allowed: set[str] | None) -> None:
    if allowed is None:
        requirement.state = "permissions not reported"
        return
    held = {operation.replace("_", "") for operation in allowed}
    if denied := [each for each in requirement.operations if each.upper() not in held]:
        requirement.problems.append(
            f"{' and '.join(denied)} denied on {requirement.kind} {requirement.name}"
        )


def _attempt(requirement: Requirement, look: Callable[[], None]) -> bool:
    """Whether the cluster answered. One failure does not keep the rest from being checked."""
    try:
        retry(look, REQUEST_SECONDS)
    except AccessError:
        requirement.problems.append(f"no permission on {requirement.kind} {requirement.name}")
    except ClientError as error:
        requirement.problems.append(str(error))
    else:
        return True
    return False
