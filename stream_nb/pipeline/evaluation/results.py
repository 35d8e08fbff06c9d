"""What an evaluation found. These names are the keys of `evaluate --json`."""

from msgspec import Struct


class ClassScore(Struct):
    name: str
    events: int
    precision: float | None  # None if the class was never predicted
    recall: float | None
    f1: float


class Baseline(Struct):
    """A guess from the labels alone, which reach it when they reach the model."""

    accuracy: float
    macro_f1: float


class CurvePoint(Struct):
    """Accuracy since the point before."""

    events: int
    accuracy: float
    majority: float
    previous_label: float


class CalibrationBin(Struct):
    events: int
    confidence: float
    accuracy: float


class Thresholds(Struct):
    """Acting only on predictions at least this confident. A name of None is all classes."""

    name: str | None
    precision: list[float | None]
    recall: list[float | None]


class Finding(Struct):
    """A reason to doubt the figures."""

    kind: str  # sorted, leak or one_class
    message: str
    field: str | None = None


class Evaluation(Struct, kw_only=True):
    events: int
    scored: int  # events with a usable label
    learned: int
    delay: int
    label_rate: float
    accuracy: float
    macro_f1: float
    log_loss: float
    majority: Baseline
    previous_label: Baseline
    findings: list[Finding]
    classes: list[ClassScore]  # largest first
    confusion: list[list[int]]  # [true][predicted]; the last column is "no prediction"
    learning_curve: list[CurvePoint]
    calibration: list[CalibrationBin]
    threshold_values: list[float]
    thresholds: list[Thresholds]
