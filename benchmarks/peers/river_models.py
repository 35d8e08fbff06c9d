"""river's models, each with the features that suit it."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from benchmarks.peers.features import Schema
from benchmarks.synthetic import Event

FEATURES: dict[str, Callable[[Schema, Event], Event]] = {
    "MultinomialNB": Schema.tokens,
    "ComplementNB": Schema.tokens,
    "BernoulliNB": Schema.tokens,
    "CategoricalNB": lambda schema, event: schema.pick(event, schema.categories),
    "GaussianNB": Schema.values,
    "HoeffdingTree": Schema.columns,
}


def new_model(name: str, categories: Sequence[str] = ()) -> Any:
    if name == "HoeffdingTree":
        from river.tree import HoeffdingTreeClassifier

        return HoeffdingTreeClassifier(nominal_attributes=list(categories) or None)
    from river import naive_bayes

    return getattr(naive_bayes, name)()


def usual_model(schema: Schema) -> str:
    return "MultinomialNB" if schema.texts or not schema.numbers else "GaussianNB"


class Classifier:
    """Predicts and then learns. It tokenises once, where a river pipeline would do so twice."""

    def __init__(self, schema: Schema) -> None:
        name = usual_model(schema)
        self._schema, self._model, self._features = schema, new_model(name), FEATURES[name]

    def step(self, event: Event, label: Any) -> dict[Any, float]:
        x = self._features(self._schema, event)
        probabilities = self._model.predict_proba_one(x)
        if label is not None:
            self._model.learn_one(x, label)
        return probabilities

    def answer(self, message: bytes) -> bytes:
        event = json.loads(message)
        probabilities = self.step(event, event.pop("label", None))
        best = max(probabilities, key=probabilities.__getitem__, default=None)
        return json.dumps({"prediction": best, "probabilities": probabilities}).encode()
