"""An online naive Bayes classifier for event pipelines."""

import importlib
from typing import TYPE_CHECKING, Any

from stream_nb.errors import (
    EventError,
    NewerFormatError,
    SettingsError,
    SnapshotError,
    StreamNBError,
)

if TYPE_CHECKING:
    from stream_nb.model.estimators.naive_bayes import NaiveBayes
    from stream_nb.model.estimators.textbook import (
        BernoulliNB,
        CategoricalNB,
        ComplementNB,
        GaussianNB,
        MultinomialNB,
    )

__all__ = [
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "EventError",
    "GaussianNB",
    "MultinomialNB",
    "NaiveBayes",
    "NewerFormatError",
    "SettingsError",
    "SnapshotError",
    "StreamNBError",
]


def __getattr__(name: str) -> Any:
    """The estimators load on first use, so that the command line starts without numba or river."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "naive_bayes" if name == "NaiveBayes" else "textbook"
    return getattr(importlib.import_module(f"stream_nb.model.estimators.{module}"), name)
