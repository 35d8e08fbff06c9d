"""The default estimator."""

from collections.abc import Hashable, Mapping, Sequence

from stream_nb.model.estimators.base import Estimator
from stream_nb.model.settings import FieldType, ModelSettings, Scoring, TextModel

_DEFAULTS = ModelSettings()


class NaiveBayes(Estimator):
    """Online naive Bayes for events that mix text, categories and numbers, with no schema.

    The arguments are the service's settings of the same names. `id_field` and `label_field` name
    fields that are never features; None turns that off.

    >>> model = NaiveBayes()
    >>> model.learn_one({"text": "cheap pills, buy now", "links": 3}, "spam")
    >>> model.learn_one({"text": "lunch at noon?", "links": 0}, "ham")
    >>> model.predict_one({"text": "Cheap watches"})
    'spam'
    >>> model.predict_then_learn([{"text": "noon it is"}], ["ham"])[0]["ham"] > 0.5
    True
    """

    def __init__(
        self,
        *,
        scoring: Scoring = _DEFAULTS.scoring,
        alpha: float = _DEFAULTS.alpha,
        text_model: TextModel = _DEFAULTS.text_model,
        true_threshold: float = _DEFAULTS.true_threshold,
        ddof: int = _DEFAULTS.ddof,
        fields: Mapping[str, FieldType] | None = None,
        classes: Sequence[Hashable] | None = None,
        priors: Mapping[Hashable, float] | None = None,
        max_classes: int = _DEFAULTS.max_classes,
        max_memory: int | str = _DEFAULTS.max_memory,
        half_life: float | None = _DEFAULTS.half_life,
        keep_words: bool = _DEFAULTS.keep_words,
        id_field: str | None = "id",
        label_field: str | None = "label",
    ) -> None:
        self.scoring = scoring
        self.alpha = alpha
        self.text_model = text_model
        self.true_threshold = true_threshold
        self.ddof = ddof
        self.fields = fields
        self.classes = classes
        self.priors = priors
        self.max_classes = max_classes
        self.max_memory = max_memory
        self.half_life = half_life
        self.keep_words = keep_words
        self.id_field = id_field
        self.label_field = label_field
        self._start()

    def _hidden_fields(self) -> list[str]:
        return [name for name in (self.id_field, self.label_field) if name]
