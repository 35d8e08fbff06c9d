"""Settings for labels that arrive apart from their events."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta

from stream_nb.errors import SettingsError
from stream_nb.pipeline.topic_names import check_topic_name

_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_LONGEST_WINDOW_DAYS = 3650


class LabelSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Labels from a topic of their own."""

    labels: Annotated[
        str | None, Meta(description="Topic of late labels: by id, or with the whole event.")
    ] = None
    inline_labels: Annotated[
        bool, Meta(description="With a labels topic, still learn labels inside input events.")
    ] = False
    label_window: Annotated[
        float | str,
        Meta(description="How far apart an event and its label may be: '90 s', '15 m', '7 d'."),
    ] = "24 h"
    index_dir: Annotated[
        str | None,
        Meta(
            description="Scratch folder for events that wait for labels; by default the system's."
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.labels is not None:
            check_topic_name("labels", self.labels)
        if not 1000 <= self.window_ms <= _LONGEST_WINDOW_DAYS * 86_400_000:
            raise SettingsError(
                f"label_window must be from 1 s to {_LONGEST_WINDOW_DAYS} d, "
                f"not {self.label_window!r}"
            )

    @property
    def window_ms(self) -> int:
        """A bare number is in seconds.

        >>> LabelSettings(label_window="1.5h").window_ms, LabelSettings(label_window=2).window_ms
        (5400000, 2000)
        """
        text = str(self.label_window).strip().lower()
        match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) *(s|m|min|h|d|)", text)
        if not match:
            raise SettingsError(
                f"label_window is {self.label_window!r}; write it like '90 s', '15 m' or '24 h'"
            )
        return round(float(match[1]) * _UNITS[match[2]] * 1000)
