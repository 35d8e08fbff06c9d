"""What Kafka accepts as the name of a topic."""

import re

from stream_nb.errors import SettingsError

_TOPIC_NAME = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")


def check_topic_name(setting: str, name: str) -> None:
    if not _TOPIC_NAME.fullmatch(name):
        raise SettingsError(
            f"{setting} gives the topic name {name!r}, but Kafka allows only "
            "1 to 249 letters, digits, '.', '_' and '-'"
        )
