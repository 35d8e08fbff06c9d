"""Log shippers' events as they come, under the settings that the manual gives for them."""

import random
import re
import tomllib

import pytest

from tests.support.otlp import log_batch, record
from tests.support.pipeline import new_engine, predict
from tests.support.processes import CHECKOUT

MANUAL = (CHECKOUT / "docs/formats.md").read_text(encoding="utf-8")
LINES = {"alert": "disk {} failed, cannot write", "normal": "request {} served"}


def example(containing):
    blocks = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)
    return tomllib.loads(next(block for block in blocks if containing in block))


def filebeat(number, line, label):
    return {
        "@timestamp": f"2026-01-02T10:{number // 60:02}:{number % 60:02}.000Z",
        "@metadata": {"beat": "filebeat", "type": "_doc", "version": "8.15.0"},
        "agent": {"id": "9b0e6a34-2d1f-4c58-b7c3-5e8a1f4d6c90", "type": "filebeat"},
        "ecs": {"version": "8.0.0"},
        "log": {"offset": number * 131, "file": {"path": "/var/log/app.log"}},
        "message": line,
        "fields": {"label": label},
    }


def fluent_bit(number, line, label):
    return {
        "@timestamp": 1_767_348_000.25 + number,
        "log": f"{line}\n",
        "stream": "stdout",
        "kubernetes": {
            "pod_name": f"web-{number % 3}",
            "labels": {"app.kubernetes.io/name": "web"},
        },
        "fields.label": label,
    }


def stream(envelope):
    labels = random.Random(1).choices(list(LINES), [1, 4], k=1000)
    return [envelope(n, LINES[label].format(n), label) for n, label in enumerate(labels)], labels


@pytest.mark.parametrize("envelope", [filebeat, fluent_bit])
def test_the_line_is_found_inside_its_envelope(envelope):
    events, labels = stream(envelope)
    _, _, predictions = predict(new_engine(**example("fields.label")), events)
    assert predictions.names()[200:] == labels[200:]


def test_the_envelope_can_be_left_out():
    engine = new_engine(**example("[fields]"), **example("fields.label"))
    predict(engine, stream(filebeat)[0])
    assert {field.name for field in engine.model.describe().fields} == {"message", "log.file.path"}


def test_a_log_record_gives_its_id_and_label_by_attribute():
    settings = example("attributes.label")
    format = settings.pop("format")
    value = log_batch(format, [record("disk full", {"label": "alert", "log.record.uid": "r-1"})])
    _, batch, _ = predict(new_engine(**settings), [value], format=format)
    assert (batch.ids, batch.labels) == (["r-1"], ["alert"])
