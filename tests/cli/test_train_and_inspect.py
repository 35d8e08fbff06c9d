import json
import statistics
from pathlib import Path

import pytest

from stream_nb.model.core import Model
from stream_nb.pipeline.synthetic import support_messages

EVENTS = list(support_messages(2000))
SORTED = sorted(EVENTS[::2], key=lambda event: event["label"])


def test_a_sorted_file_trains_a_good_model(cli, write_events):
    trained = cli("train", write_events([*SORTED, {"text": "unlabelled"}]), "--save", "m.snb")
    assert "learned 1,000 of 1,001 events, in 5 classes" in trained.err
    held_out = write_events(EVENTS[1::2])
    [result] = cli("evaluate", held_out, "--model", "m.snb", "--no-learn", "--json").lines
    assert (result["accuracy"] > 0.9, result["learned"]) == (True, 0)


@pytest.mark.parametrize("stream", ["synthetic", "sms_spam"])
def test_training_on_a_sorted_file_is_as_good_as_learning_it_unsorted(
    cli, write_events, shared_stream, stream
):
    events = EVENTS if stream == "synthetic" else shared_stream(stream)
    known, held_out = events[::2], write_events(events[1::2], "held-out.jsonl")

    def accuracy(command, examples):
        cli(command, write_events(examples), "--save", "m.snb")
        [result] = cli("evaluate", held_out, "--model", "m.snb", "--no-learn", "--json").lines
        return result["accuracy"]

    by_class = sorted(known, key=lambda event: event["label"])
    assert accuracy("train", by_class) >= accuracy("classify", known) - 0.005


def test_the_seed_decides_the_model(cli, write_events):
    def digest(*options):
        cli("train", write_events(SORTED), "--save", "m.snb", *options)
        return Model.load("m.snb").digest()

    assert digest() == digest() != digest("--seed", 1)


def test_refused_labels_keep_their_line_through_the_shuffle(cli, write_events):
    path = write_events({"x": n, "label": "c" if n == 7 else "ab"[n % 2]} for n in range(1, 50))
    result = cli("train", path, "--save", "m.snb", "--classes", "a,b", status=1)
    assert "line 7:" in result.err
    assert Model.load("m.snb").version == 48


@pytest.mark.parametrize("command", [["train", "--save", "m.snb"], ["evaluate"]])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,class\nhi,a\n", "has no 'label', only 'text', 'class'; name one with --label-field"),
        ('{"text": "hi", "class": "a"}', "has no 'label', only 'text', 'class'"),
        ("text,label\nhi,\n", "no event has a usable label"),
        ("", "holds no events"),
    ],
)
def test_a_file_without_labels_is_refused(cli, command, content, message):
    Path("data").write_text(content)
    assert message in cli(*command, "data", status=1).err
    assert not Path("m.snb").exists()


def test_inspect_shows_classes_words_and_numbers(cli, write_events):
    cli("train", write_events(EVENTS), "--save", "m.snb", "--max-classes", 9)
    days = [event["account_days"] for event in EVENTS if event["label"] == "spam"]

    described = json.loads(cli("inspect", "m.snb", "--json", "--words", 3).out)
    [spam] = [c for c in described["classes"] if c["name"] == "spam"]
    [field] = [f for f in described["fields"] if f["name"] == "account_days"]
    assert (spam["count"], len(spam["telling"])) == (len(days), 3)
    assert field["numbers"]["spam"]["mean"] == pytest.approx(statistics.mean(days), rel=0.1)

    text = cli("inspect", "m.snb").out
    assert "model_version 2,000, 5 classes" in text
    assert "Settings: max_classes = 9\n" in text
    assert spam["telling"][0]["value"] in text
    assert f"{field['numbers']['spam']['mean']:.6g}" in text


@pytest.mark.parametrize("command", [["inspect", "m.snb"], ["evaluate", "events.jsonl"]])
def test_labels_cannot_control_the_terminal(cli, write_events, command):
    path = write_events({"x": label, "label": label} for label in ["[red]a", "b\x1b[2J"] * 5)
    cli("train", path, "--save", "m.snb")
    out = cli(*command).out
    assert ("[red]a" in out, "b\\x1b[2J" in out, "\x1b" in out) == (True, True, False)
