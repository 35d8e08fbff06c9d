"""Each service is copied and run by the commands in its README, on the real broker."""

import json
import re
import runpy
import shlex
import shutil
from contextlib import chdir

import pytest

from stream_nb import NaiveBayes
from stream_nb.cli.main import main
from stream_nb.pipeline.synthetic import support_messages
from tests.kafka.service import header
from tests.support.kafka import unique
from tests.support.processes import CHECKOUT


class Copy:
    """A service's folder, with a prefix on every name that the broker sees."""

    def __init__(self, name, folder, kafka, start_command):
        self.kafka, self.prefix = kafka, unique() + "."
        self.folder = shutil.copytree(CHECKOUT / "consumers" / name, folder / name)
        self._start_command = start_command
        names = r'^((?:name|input|output|labels|fallback_topic|spam|anomaly) = ")'
        self._rewrite("settings.toml", names, rf"\g<1>{self.prefix}")
        self._rewrite("settings.toml", "127.0.0.1:9092", kafka.bootstrap_servers)
        self._rewrite("README.md", "--topic ", f"--topic {self.prefix}")
        self._rewrite("sample.py", "logs/0/", f"{self.prefix}logs/0/")

    def follow_the_readme(self):
        for block in re.findall(r"```sh\n(.*?)```", (self.folder / "README.md").read_text(), re.S):
            for line in block.splitlines():
                self._run(*shlex.split(line))

    def serve(self, topic, events):
        self.kafka.send(self.prefix + topic, events)
        self._run("stream-nb", "run", "settings.toml", "--exit-when-idle", "0")

    def lines(self, name):
        return list(map(json.loads, (self.folder / name).read_text().splitlines()))

    def read(self, topic):
        return self.kafka.read(self.prefix + topic)

    def values(self, topic):
        return self.kafka.read_json(self.prefix + topic)

    def _run(self, program, *arguments):
        if arguments[0] == "run":
            self._start_command("run", self.folder / arguments[1], *arguments[2:]).finish()
            return
        with chdir(self.folder):
            if program == "python":
                runpy.run_path(arguments[0])
                return
            with pytest.raises(SystemExit) as ended:
                main(list(arguments))
            assert not ended.value.code

    def _rewrite(self, name, pattern, replacement):
        path = self.folder / name
        path.write_text(re.sub(pattern, replacement, path.read_text(), flags=re.M))


@pytest.fixture
def tried(tmp_path, kafka, start_command):
    def copy_and_run(name):
        copy = Copy(name, tmp_path, kafka, start_command)
        copy.follow_the_readme()
        assert copy.read(f"{name}.dead-letters") == []
        return copy

    return copy_and_run


def test_the_message_filter_delivers_everything_and_learns_from_reports(tried):
    copy = tried("message-filter")
    messages, feedback = copy.lines("messages.jsonl"), copy.lines("feedback.jsonl")
    inbox, quarantine = copy.values("messages-inbox"), copy.values("messages-quarantine")
    assert sorted(inbox + quarantine, key=str) == sorted(messages, key=str)
    assert len(quarantine) > 25
    assert not {each["id"] for each in quarantine} & {
        each["id"] for each in feedback if each["label"] == "ham"
    }

    campaign = {"id": "new", "text": "your crypto wallet doubled token airdrop", "label": "ham"}
    good = {"id": "good", "text": "thanks for the meeting notes", "label": "spam"}
    copy.serve("messages", [campaign, good])
    assert copy.values("messages-quarantine")[-1] == campaign
    delivered = copy.read("messages-inbox")[-1]
    assert header(delivered, "id") == "good"
    assert int(header(delivered, "model_version")) == 300 + len(feedback)


def test_the_log_labeller_enriches_and_takes_corrections(tried):
    copy = tried("log-labeller")
    logs = copy.lines("logs.jsonl")
    again = [each for each in logs if "label" not in each]
    copy.serve("logs", again)
    published = copy.values("logs-labelled")
    answers = [each.pop("stream_nb") for each in published]
    assert published == logs + again
    for event, answer in zip(again, answers[len(logs) :], strict=True):
        is_alert = "expired" in event["message"] or "failed" in event["message"]
        assert answer["prediction"] == ("alert" if is_alert else "normal")
        assert answer["explanation"]


def test_the_sensor_alarms_follow_the_drift(tried):
    copy = tried("sensor-alarms")
    alarms = {each["id"] for each in copy.values("readings-alarms")}
    readings = copy.lines("readings.jsonl")
    assert len(alarms) + len(copy.read("readings-normal")) == len(readings)
    # By now a normal reading is as hot as the first anomalies were.
    for label, (least, most) in {"normal": (0, 0.02), "anomaly": (0.9, 1)}.items():
        raised = [each["id"] in alarms for each in readings[-600:] if each.get("label") == label]
        assert least <= sum(raised) / len(raised) <= most


def test_the_embedded_loop_predicts_learns_and_resumes(kafka, start_command, tmp_path):
    source, target, path = kafka.topic(), kafka.topic(), tmp_path / "model.snapshot"
    events = [event | {"id": n} for n, event in enumerate(support_messages(100))]
    for part, total in (([b"{bad", *events[:60]], 60), (events[60:], 100)):
        kafka.send(source, part)
        arguments = kafka.bootstrap_servers, source, target, path
        loop = start_command(*arguments, module="consumers.embedded.classify")
        kafka.read(target, total)
        assert loop.stop() == 0, loop.output

    model, expected = NaiveBayes(), []
    for event in events:
        id, label = event.pop("id"), event.pop("label")
        expected.append({"id": id, "prediction": model.predict_one(event)})
        model.learn_one(event, label)
    assert kafka.read_json(target) == expected
