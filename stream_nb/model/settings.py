"""Every setting that affects what a model learns."""

import math
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from stream_nb.errors import SettingsError

Scoring = Literal["weighted", "textbook"]
TextModel = Literal["multinomial", "bernoulli", "complement"]
FieldType = Literal["auto", "text", "category", "number", "counts", "ignore"]

# These decide what is counted, so counts made under other values mean something else.
FEATURE_SETTINGS = ("scoring", "text_model", "true_threshold")

CLASS_LIMIT = 2_000
MIN_MEMORY = 1_000_000
MAX_MEMORY = 4_000_000_000  # keeps every position in the tables within 32 bits
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def parse_size(size: int | str) -> int:
    """Bytes in a size such as `"256 MB"` or `"1Gi"`.

    >>> parse_size("256 MB")
    256000000
    """
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmg]i?|)b?", str(size).strip().lower())
    if not match:
        raise SettingsError(f"{size!r} is not a size; write it like '256 MB'")
    return int(float(match[1]) * _UNITS[match[2]])


def _check_choice(name: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise SettingsError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")


def differences(
    here: msgspec.Struct, there: msgspec.Struct, names: Iterable[str] | None = None
) -> list[str]:
    """One phrase for each setting on which two Structs of a kind disagree.

    >>> differences(ModelSettings(alpha=0.5), ModelSettings())
    ['alpha is 0.5 here and 1.0 there']
    """
    return [
        f"{name} is {getattr(here, name)!r} here and {getattr(there, name)!r} there"
        for name in names or here.__struct_fields__
        if getattr(here, name) != getattr(there, name)
    ]


class ModelSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Stored in every snapshot. Two models with equal settings and labels are identical."""

    scoring: Annotated[
        Scoring,
        Meta(description="weighted: calibrated, and mutes junk fields. textbook: plain."),
    ] = "weighted"
    alpha: Annotated[float, Meta(description="Smoothing for textbook scoring.")] = 1.0
    text_model: Annotated[
        TextModel,
        Meta(description="How textbook scoring treats words and counts."),
    ] = "multinomial"
    true_threshold: Annotated[
        float, Meta(description="For bernoulli, a count above this means present.")
    ] = 0.0
    ddof: Annotated[
        int, Meta(description="Textbook scoring divides a class's variance by n - ddof.")
    ] = 0
    fields: Annotated[
        dict[str, FieldType],
        Meta(description="Field path or glob -> auto, text, category, number, counts or ignore."),
    ] = {}
    classes: Annotated[
        tuple[str, ...], Meta(description="The only labels to accept. Empty accepts any.")
    ] = ()
    priors: Annotated[
        dict[str, float], Meta(description="Fixed class -> prior, in place of learned shares.")
    ] = {}
    max_classes: Annotated[int, Meta(description="Labels past this many classes are refused.")] = (
        256
    )
    max_memory: Annotated[
        int | str, Meta(description="Bound on the model's size, such as '256 MB'.")
    ] = 256_000_000
    half_life: Annotated[
        float | None, Meta(description="A label counts half as much after this many more.")
    ] = None
    keep_words: Annotated[
        bool, Meta(description="Keep each feature's text for explanations; off stores hashes.")
    ] = True

    def __post_init__(self) -> None:
        # One spelling for a size, so that "256 MB" and 256000000 are the same setting.
        size = parse_size(self.max_memory)
        msgspec.structs.force_setattr(self, "max_memory", size)
        for name, allowed in (("scoring", Scoring), ("text_model", TextModel)):
            _check_choice(name, getattr(self, name), allowed)
        for path, kind in self.fields.items():
            _check_choice(f"the type of field {path!r}", kind, FieldType)
        if not MIN_MEMORY <= size <= MAX_MEMORY:
            raise SettingsError(f"max_memory must be from 1 MB to 4 GB, not {size} bytes")
        if not 2 <= self.max_classes <= CLASS_LIMIT:
            raise SettingsError(f"max_classes must be 2 to {CLASS_LIMIT}, not {self.max_classes}")
        if not 0 <= self.alpha < math.inf:
            raise SettingsError(f"alpha must be 0 or more, not {self.alpha}")
        if not math.isfinite(self.true_threshold):
            raise SettingsError(f"true_threshold must be finite, not {self.true_threshold}")
        if self.ddof < 0:
            raise SettingsError(f"ddof must be 0 or more, not {self.ddof}")
        if self.half_life is not None and not 1 <= self.half_life < math.inf:
            raise SettingsError(f"half_life must be 1 label or more, not {self.half_life}")
        for name, prior in self.priors.items():
            if not 0 < prior < math.inf:
                raise SettingsError(f"the prior of {name!r} must be above 0, not {prior}")
