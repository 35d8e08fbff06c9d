"""The topics that a service needs: which they are, making them, and checking them."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients.base import Client, Topic
from stream_nb.kafka.clients.errors import AccessError, MissingTopicError
from stream_nb.kafka.settings import NameSettings, ServiceSettings

log = logging.getLogger(__name__)

Role = Literal["input", "output", "dead letters", "journal", "snapshots", "labels", "pending"]

SIZE_LIMIT = "max.message.bytes"
BROKER_SIZE_LIMIT = 1_048_588  # Kafka's default, assumed when a topic's own cannot be read
# A compressed input message can unpack to far more than its topic's limit.
OWN_SIZE_LIMIT = 8 << 20
# Covers the headers that we add, and an event that packs larger than its JSON.
SIZE_MARGIN = 1 << 20

# State is trimmed by the service itself, which alone knows what a snapshot has made redundant.
STATE_CONFIG = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
# Trimming frees disk a whole segment at a time.
_STATE_SEGMENTS = {"segment.bytes": str(128 << 20)}
_DEAD_LETTER_CONFIG = {"retention.ms": str(7 * 86_400_000), "retention.bytes": str(1 << 30)}


class Rules(NamedTuple):
    """What a topic demands of a message."""

    size_limit: int = BROKER_SIZE_LIMIT
    needs_key: bool = False  # it is compacted


class Need(NamedTuple):
    name: str
    role: Role
    config: Mapping[str, str] = {}  # what it is created with, besides its size limit

    @property
    def holds_state(self) -> bool:
        return self.role in ("journal", "snapshots", "pending")


def state_topics(names: NameSettings) -> list[Need]:
    config = STATE_CONFIG | _STATE_SEGMENTS
    return [Need(names.journal, "journal", config), Need(names.snapshots, "snapshots", config)]


def label_topics(names: NameSettings, labels: str) -> list[Need]:
    return [Need(labels, "labels"), Need(names.pending, "pending", STATE_CONFIG | _STATE_SEGMENTS)]


def needed_topics(
    service: ServiceSettings, outputs: Iterable[str] = (), others: Iterable[Need] = ()
) -> list[Need]:
    """Every topic that the service uses. `outputs` are those it writes besides its `output`."""
    written = list(dict.fromkeys(filter(None, [service.output, *outputs])))
    if not written:
        raise SettingsError("output is required, unless there are routes: give --output TOPIC")
    needs = [
        *(Need(name, "input") for name in service.input),
        *(Need(name, "output") for name in written),
        Need(service.dead_letters, "dead letters", _DEAD_LETTER_CONFIG | _STATE_SEGMENTS),
        *state_topics(service),
        *others,
    ]
    roles: dict[str, Role] = {}
    for need in needs:
        if need.name in roles:
            raise SettingsError(
                f"the topic {need.name} is both {roles[need.name]} and {need.role}; "
                "a service needs a separate topic for each"
            )
        roles[need.name] = need.role
    return needs


def topic_problems(client: Client, need: Need) -> list[str]:
    """Why an existing topic would lose the service's state, each with its remedy."""
    if not need.holds_state:
        return []
    problems = []
    partitions = client.topics([need.name])[need.name].partitions
    if need.role == "journal" and partitions != 1:
        problems.append(
            f"{need.name} has {partitions} partitions but must have one; create it again "
            "with --partitions 1"
        )
    config = client.topic_config(need.name)
    wrong = [f"{k}={config[k]}" for k, v in STATE_CONFIG.items() if config.get(k, v) != v]
    if wrong:
        problems.append(
            f"{need.name} has {', '.join(wrong)}, so Kafka would delete what is still needed; "
            f"mend it with: {_alter_command(need.name, STATE_CONFIG)}"
        )
    return problems


def ensure_topics(client: Client, needs: Sequence[Need]) -> dict[str, Rules]:
    """Create what is missing and refuse what is unsafe."""
    inputs = require_inputs(client, needs)
    existing = client.topics([need.name for need in needs])
    input_limit = max((rules_of(client, name) for name in inputs), default=Rules()).size_limit
    own_limit = max(OWN_SIZE_LIMIT, input_limit + SIZE_MARGIN)
    events = [need.name for need in needs if need.role == "input"]
    input_partitions = max((inputs[name].partitions for name in events), default=1)

    rules = {}
    for need in needs:
        if need.name not in existing:
            partitions = input_partitions if need.role in ("output", "pending") else 1
            client.create_topic(need.name, partitions, {**need.config, SIZE_LIMIT: str(own_limit)})
            log.info("created the topic %s", need.name)
        if problems := topic_problems(client, need):
            raise SettingsError("; ".join(problems))
        rules[need.name] = rules_of(client, need.name)
        if (
            need.role in ("journal", "dead letters", "pending")
            and rules[need.name].size_limit <= input_limit
        ):
            log.warning(
                "the very largest input messages will not fit in %s; mend it with: %s",
                need.name,
                _alter_command(need.name, {SIZE_LIMIT: str(own_limit)}),
            )
    return rules


def require_inputs(client: Client, needs: Sequence[Need]) -> dict[str, Topic]:
    roles = {need.name: need.role for need in needs if need.role in ("input", "labels")}
    found = client.topics(roles)
    for name, role in roles.items():
        if name not in found:
            raise MissingTopicError(f"the {role} topic {name} does not exist")
    return found


def require_service(client: Client, names: NameSettings) -> None:
    wanted = [names.journal, names.snapshots]
    for topic in sorted(set(wanted) - client.topics(wanted).keys()):
        raise MissingTopicError(f"there is no service named {names.name}: {topic} does not exist")


def rules_of(client: Client, name: str) -> Rules:
    try:
        config = client.topic_config(name)
    except AccessError:
        return Rules()
    compacted = "compact" in config.get("cleanup.policy", "")
    return Rules(int(config.get(SIZE_LIMIT, BROKER_SIZE_LIMIT)), compacted)


def _alter_command(topic: str, config: Mapping[str, str]) -> str:
    pairs = ",".join(f"{key}={value}" for key, value in config.items())
    return (
        "kafka-configs.sh --bootstrap-server HOST:PORT --alter --entity-type topics "
        f"--entity-name {topic} --add-config {pairs}"
    )
