"""Write the snapshots that every later release must still open.

    python -m tests.model.make_fixtures tests/model/fixtures/format-N

Run it once for each new format version. The files of a released version are never made again.
"""

import json
import sys
from pathlib import Path

from stream_nb import NaiveBayes
from tests.support import streams
from tests.support.models import moments, plain_counts, trained, unlabelled

MODELS = {
    "weighted": {},
    "multinomial": {"scoring": "textbook", "alpha": 0.5, "fields": {"code": "category"}},
    "bernoulli": {"scoring": "textbook", "text_model": "bernoulli", "half_life": 20},
}


def rows(statistics):
    return sorted([*key, value] for key, value in statistics.items())


def observe(model, questions):
    """What a model holds and answers, as JSON values."""
    return {
        "version": model.describe().version,
        "questions": questions,
        "answers": [model.predict_proba_one(event) for event in questions],
        "counts": rows(plain_counts(model)),
        "moments": rows(moments(model)),
    }


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    events = streams.mixed(24)
    questions = unlabelled([*events[:6], *streams.mixed(6, seed=1)])
    for name, arguments in MODELS.items():
        model = trained(NaiveBayes(**arguments), events)
        model.save(folder / f"{name}.snapshot")
        (folder / f"{name}.json").write_text(json.dumps(observe(model, questions)) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
