"""The real engine without Kafka."""

import json

from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.formats.decoder import Decoder
from stream_nb.pipeline.formats.settings import FormatSettings
from stream_nb.pipeline.settings import PipelineSettings

SPAM = {"text": "cheap pills now", "label": "spam"}
HAM = {"text": "lunch at noon", "label": "ham"}


def new_engine(examples=(), **settings):
    """`settings` are the pipeline's and the model's."""
    ours = {
        name: settings.pop(name) for name in PipelineSettings.__struct_fields__ & settings.keys()
    }
    engine = Engine(Model(ModelSettings(**settings)), PipelineSettings(**ours))
    if examples:
        predict(engine, examples)
    return engine


def predict(engine, messages, learn=True, format="json"):
    """(decoded, batch, predictions) for messages given as bytes, None or objects."""
    values = [json.dumps(each).encode() if isinstance(each, dict) else each for each in messages]
    decoded = Decoder(FormatSettings(format=format)).decode(values)
    batch = engine.prepare(decoded.events)
    return decoded, batch, engine.predict(batch, learn=learn)


def too_deep():
    event = {"text": "cheap pills now"}
    for _ in range(40):
        event = {"inner": event}
    return event
