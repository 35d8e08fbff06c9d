"""The textbook family, with river's constructors and methods."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

from river.base import tags

from stream_nb.model import statistics
from stream_nb.model.estimators import views
from stream_nb.model.estimators.base import Estimator, Event
from stream_nb.model.kernel import layout
from stream_nb.model.scratch import scratch
from stream_nb.model.settings import CLASS_LIMIT

Priors = Mapping[Hashable, float] | None


def _textbook(field_type: str, text_model: str = "multinomial") -> dict[str, Any]:
    fixed = {"scoring": "textbook", "text_model": text_model, "max_classes": CLASS_LIMIT}
    return fixed | {"fields": {"*": field_type}}


class _Textbook(Estimator):
    def _adapt(self, x: Event) -> Event:
        return views.with_feature_names(x)


class _Counting(_Textbook):
    def __init__(self, alpha: float = 1.0, priors: Priors = None) -> None:
        self.alpha = alpha
        self.priors = priors
        self._start()

    def _look_up(self, x: Event) -> tuple[Counter[Hashable], Counter[Hashable], int]:
        """For an event of one feature: its counts, and its field's totals and vocabulary."""
        with self._model.lock:
            self.predict_proba_one(x)  # leaves what it found in the scratch space
            state, group = self._model.live(), scratch.features.groups[0]
            if not scratch.features.made[0].groups or group["field"] < 0:
                return Counter(), Counter(), 0
            counts, place = Counter[Hashable](), scratch.work.places[0].feature
            if place >= 0:
                counts = statistics.feature_counts(state, state.arrays["features"][place])
            totals = state.arrays["totals"][group["field"], group.view_id, layout.PLAIN]
            vocabulary = state.arrays["fields"][group["field"]].vocabulary[group.view_id]
            return counts, Counter(statistics.by_class(state, totals)), int(vocabulary)

    def _smoothed_share(self, x: Event, c: Hashable) -> float:
        counts, totals, vocabulary = self._look_up(x)
        whole = totals[c] + self.alpha * max(1, vocabulary)
        return (counts[c] + self.alpha) / whole if whole else 0.0


class _Words(_Counting):
    _zeros_matter = False

    @property
    def feature_counts(self) -> Mapping[Hashable, Counter[Hashable]]:
        """The counts by feature and class, to read only."""
        return views.View(lambda f: self._look_up({f: 1})[0], self._all_counts)

    def _all_counts(self) -> dict[str, Counter[Hashable]]:
        found = defaultdict[str, Counter[Hashable]](Counter)
        for _, _, word, counts in statistics.all_counts(self._model.freeze()):
            found[word] += counts
        return dict(found)

    @property
    def class_totals(self) -> Counter[Hashable]:
        return self._look_up({"": 0})[1]

    @property
    def n_terms(self) -> int:
        return self._look_up({"": 0})[2]


class MultinomialNB(_Words):
    """For counts, such as a bag of words.

    >>> model = MultinomialNB(alpha=1)
    >>> model.learn_one({"chinese": 2, "beijing": 1}, "yes")
    >>> model.learn_one({"tokyo": 1, "chinese": 1}, "no")
    >>> model.p_feature_given_class("chinese", "yes")
    0.5
    >>> model.predict_one({"tokyo": 2})
    'no'
    """

    _fixed_settings = _textbook("counts")

    def _more_tags(self) -> set[str]:
        return {tags.POSITIVE_INPUT}

    def p_feature_given_class(self, f: Hashable, c: Hashable) -> float:
        return self._smoothed_share({f: 1}, c)


class ComplementNB(_Words):
    """For counts in classes of very different sizes. It scores by the counts outside each class.

    >>> model = ComplementNB()
    >>> model.learn_one({"food": 2, "meat": 1}, "butcher")
    >>> model.learn_one({"food": 1, "kitchen": 2}, "home")
    >>> model.predict_one({"meat": 1})
    'butcher'
    """

    _fixed_settings = _textbook("counts", "complement")

    def _more_tags(self) -> set[str]:
        return {tags.POSITIVE_INPUT}

    @property
    def feature_totals(self) -> Mapping[Hashable, float]:
        counts = self.feature_counts
        return views.View(
            lambda f: counts[f].total(), lambda: {f: each.total() for f, each in counts.items()}
        )

    def predict_one(self, x: Event, **kwargs: Any) -> Any:
        return self._likeliest(self.predict_proba_one(x))

    def predict_many(self, X: Any) -> Any:
        from stream_nb.model.estimators import frames

        shares, labels = self._ask(frames.frame_events(X, self._zeros_matter), layout.PROBABILITIES)
        rows = (dict(zip(labels, row, strict=True)) for row in shares.tolist())
        return frames.series_like(X, list(map(self._likeliest, rows)))

    def _likeliest(self, shares: dict[Any, float]) -> Any:
        """With no prior in the scores, ties are common. The larger class wins them."""
        highest = max(shares.values(), default=None)
        tied = [label for label, share in shares.items() if share == highest]
        return tied[0] if len(tied) == 1 else max(tied, key=self.p_class, default=None)


class BernoulliNB(_Words):
    """For features that are present (above `true_threshold`) or absent. Absence is evidence too.

    >>> model = BernoulliNB()
    >>> model.learn_one({"buy": 1, "now": 1}, "spam")
    >>> model.learn_one({"now": 1}, "ham")
    >>> model.predict_one({"now": 1})
    'ham'
    """

    _fixed_settings = _textbook("counts", "bernoulli")

    def __init__(
        self, alpha: float = 1.0, true_threshold: float = 0.0, priors: Priors = None
    ) -> None:
        self.true_threshold = true_threshold
        super().__init__(alpha, priors)

    @property
    def _zeros_matter(self) -> bool:  # type: ignore[override]
        return self.true_threshold < 0

    def p_feature_given_class(self, f: Hashable, c: Hashable) -> float:
        whole = self.class_counts[c] + 2 * self.alpha
        return (self._look_up({f: 1})[0][c] + self.alpha) / whole if whole else 0.0


class CategoricalNB(_Counting):
    """For features that each take one of some values, which may be any hashable.

    >>> model = CategoricalNB()
    >>> model.learn_one({"outlook": "sunny", "windy": False}, "play")
    >>> model.learn_one({"outlook": "rain", "windy": True}, "stay")
    >>> model.predict_one({"windy": True})
    'stay'
    """

    _fixed_settings = _textbook("category")

    def _adapt(self, x: Event) -> Event:
        if not hasattr(x, "items"):
            return x  # the reader refuses it
        return {name: views.category_name(value) for name, value in super()._adapt(x).items()}

    @property
    def feature_counts(self) -> Mapping[Hashable, Mapping[Hashable, Counter[Hashable]]]:
        """The counts by feature, value and class, to read only."""

        def values_of(f: Hashable) -> views.View:
            return views.View(
                lambda value: self._look_up({f: value})[0],
                lambda: self._all_counts().get(views.feature_name(f), {}),
            )

        return views.View(values_of, self._all_counts)

    def _all_counts(self) -> dict[str, dict[Hashable, Counter[Hashable]]]:
        found: dict[str, dict[Hashable, Counter[Hashable]]] = {}
        for name, _, word, counts in statistics.all_counts(self._model.freeze()):
            values = found.setdefault(name, {})
            values.setdefault(views.category_value(word), Counter()).update(counts)
        return found

    def p_feature_given_class(self, f: Hashable, v: Hashable, c: Hashable) -> float:
        return self._smoothed_share({f: v}, c)


class GaussianNB(_Textbook):
    """For numbers. A class's variance is its sum of squared deviations over `n - ddof`.

    >>> model = GaussianNB(ddof=1)
    >>> for height, sex in [(171, "m"), (175, "m"), (180, "m"), (163, "f"), (165, "f")]:
    ...     model.learn_one({"height": height}, sex)
    >>> round(model.gaussians["m"]["height"].sigma, 4)
    4.5092
    >>> model.predict_one({"height": 173})
    'm'
    """

    _fixed_settings = _textbook("number")

    def __init__(self, ddof: int = 0, priors: Priors = None) -> None:
        self.ddof = ddof
        self.priors = priors
        self._start()

    @property
    def gaussians(self) -> Mapping[Hashable, Mapping[Any, statistics.Gaussian]]:
        """A copy of the moments, by class and feature name."""
        state = self._model.freeze()
        found = {label: views.ByName() for label in state.labels}
        for place, field in enumerate(state.arrays["fields"]):
            for label, gaussian in statistics.field_gaussians(state, place).items():
                found[label][statistics.field_path(state, field)] = gaussian
        return found
