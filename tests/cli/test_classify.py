import csv
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from stream_nb.model.core import Model
from stream_nb.pipeline.synthetic import support_messages

EVENTS = list(support_messages(300))


@pytest.fixture
def start(tmp_path):
    """`stream-nb classify ...` as a process with pipes."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "stream_nb", "classify", *map(str, arguments)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen(command, bufsize=0, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def test_each_event_is_predicted_then_learned(cli, write_events):
    events = list(support_messages(12_000))  # several chunks
    lines = cli("classify", write_events(events), "--top", 2).lines
    assert [line["id"] for line in lines] == [event["id"] for event in events]
    assert [line["model_version"] for line in lines] == list(range(12_000))
    assert [line["source"] for line in lines] == [{"line": n} for n in range(1, 12_001)]
    assert (lines[0]["prediction"], lines[0]["reason"]) == (None, "warming_up")
    assert len(lines[-1]["probabilities"]) == 2
    right = sum(p["prediction"] == e["label"] for p, e in zip(lines, events, strict=True))
    assert right > 0.9 * len(events)


def test_a_spreadsheet_gives_the_json_files_predictions(cli, write_events):
    with open("events.csv", "w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file, delimiter=";")
        table.writerows([["ID", "text", "channel", "account_days", "Label"]])
        table.writerows(event.values() for event in EVENTS)
    expected = cli("classify", write_events(EVENTS)).lines
    for line in expected:
        line["source"]["line"] += 1
    assert cli("classify", "events.csv").lines == expected


def test_save_and_model_carry_on_where_the_first_run_ended(cli, write_events):
    whole = cli("classify", write_events(EVENTS), "--half-life", 100).lines
    cli("classify", write_events(EVENTS[:100]), "--save", "m.snb", "--half-life", 100)
    rest = cli("classify", write_events(EVENTS[100:]), "--model", "m.snb").lines
    assert [{**p, "source": 0} for p in rest] == [{**p, "source": 0} for p in whole[100:]]

    frozen = cli("classify", "events.jsonl", "--model", "m.snb", "--no-learn", "--half-life", 100)
    assert {line["model_version"] for line in frozen.lines} == {100}
    refused = cli("classify", "events.jsonl", "--model", "m.snb", "--half-life", 5, status=1)
    assert ("half_life" in refused.err, refused.out) == (True, "")


def test_a_services_whole_file_is_accepted(cli, write_events):
    Path("service.toml").write_text(
        'name = "x"\ninput = "in"\noutput = "out"\ntop = 1\n[kafka]\nlinger.ms = 5\n'
    )
    last = cli("classify", write_events(EVENTS), "--config", "service.toml").lines[-1]
    assert len(last["probabilities"]) == 1


def test_bad_lines_are_reported_and_the_rest_goes_on(cli):
    deep = '{"a":' * 40 + "1" + "}" * 40
    lines = ['{"x": 1, "label": "a"}', "{bad", deep, '{"x": 1, "label": []}', '{"x": NaN}']
    Path("in.jsonl").write_text("\n".join(lines))
    result = cli("classify", "in.jsonl", "--save", "m.snb", status=1)
    assert [line["source"]["line"] for line in result.lines] == [1, 4, 5]
    places = [line.split(": ")[1] for line in result.err.splitlines()]
    assert places == ["in.jsonl, line 2", "in.jsonl, line 3", "in.jsonl, line 4", "in.jsonl"]
    assert Model.load("m.snb").version == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: No such file or directory"),
        (["."], ".: Is a directory"),
        (["events.jsonl", "--model", "absent"], "absent: No such file or directory"),
        (["events.jsonl", "--model", "events.jsonl"], "snapshot"),
        (["events.jsonl", "--save", "absent/m.snb"], "absent is not a writable folder"),
        (["events.jsonl", "--save", "events.jsonl"], "it is the input file"),
        (["events.jsonl", "--encoding", "klingon"], "unknown encoding 'klingon'"),
    ],
)
def test_a_mistake_is_one_line(cli, write_events, arguments, message):
    write_events(EVENTS)
    result = cli("classify", *arguments, status=1)
    assert message in result.err
    assert (result.out, result.err.count("\n")) == ("", 1)


def test_an_unknown_flag_suggests_the_nearest(cli):
    assert "label-field" in cli("classify", "-", "--lable-field", "y", status=2).err


def test_a_file_without_labels_says_why_nothing_is_predicted(cli, write_events):
    assert "only 'text', 'class'" in cli("classify", write_events([{"text": "a", "class": 1}])).err


def test_a_pipe_is_answered_line_by_line_and_sigterm_saves(start, tmp_path):
    process = start("-", "--save", tmp_path / "m.snb")
    for version, event in enumerate(EVENTS[:3]):
        process.stdin.write(json.dumps(event).encode() + b"\n")
        assert json.loads(process.stdout.readline())["model_version"] == version
    process.terminate()
    assert process.wait(60) == 130
    assert b"Traceback" not in process.stderr.read()
    assert Model.load(tmp_path / "m.snb").version == 3


def test_ctrl_c_saves_though_it_also_ends_the_reader_of_the_output(start, write_events, tmp_path):
    process = start(write_events(EVENTS * 100), "--save", tmp_path / "m.snb")
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    process.stdout.close()
    assert process.wait(60) == 130
    version = Model.load(tmp_path / "m.snb").version
    assert version > 0
    assert process.stderr.read().endswith(b"at model_version %d\n" % version)


def test_a_closed_pipe_ends_quietly(start, write_events):
    process = start(write_events(EVENTS * 100))
    process.stdout.readline()
    process.stdout.close()
    assert process.wait(60) == 0
    assert [line for line in process.stderr if b"compiling" not in line] == []
