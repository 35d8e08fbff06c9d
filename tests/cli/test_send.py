import json

import pytest

from stream_nb.cli.main import main
from tests.support.kafka import unique
from tests.support.processes import flags


@pytest.fixture
def send(bootstrap_servers, tmp_path, capsys):
    def send(content, name="events.jsonl", **settings):
        (tmp_path / name).write_text(content)
        with pytest.raises(SystemExit) as status:
            main(
                [
                    "send",
                    str(tmp_path / name),
                    *flags(bootstrap_servers=bootstrap_servers, **settings),
                ]
            )
        return status.value.code, capsys.readouterr().err

    return send


def lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def test_a_file_arrives_whole_and_in_order(send, kafka, client_name):
    events = [{"n": n, "x": n / 7, "text": "café " * (n % 50)} for n in range(12_000)]
    topic = unique()
    status, said = send(lines(events), topic=topic, client=client_name)
    assert status == 0
    assert f"created the topic {topic}" in said
    assert "sent 12,000 events" in said
    assert kafka.read_json(topic) == events


def test_a_table_with_keys(send, kafka):
    topic = unique()
    table = "user,size,label\nann,1.5,a\nbob,2,b\nann,3,a\n"
    assert send(table, "events.csv", topic=topic, partitions=3, key_field="user")[0] == 0
    assert len(kafka.partitions(topic)) == 3
    by_ann = [json.loads(message.value) for message in kafka.read(topic) if message.key == b"ann"]
    assert by_ann == [{"user": "ann", "size": size, "label": "a"} for size in (1.5, 3)]


def test_bad_and_oversized_lines_are_reported_and_the_rest_is_sent(send, kafka, client_name):
    topic = kafka.topic(config={"max.message.bytes": "2000"})
    good = [{"text": "x" * size} for size in (1, 1889, *range(300))]
    content = lines(good[:1]) + "{bad\n" + lines([{"text": "x" * 1890}]) + lines(good[1:])
    status, said = send(content, topic=topic, client=client_name)
    assert status == 1
    assert "line 2:" in said
    assert "line 3: too large" in said
    assert kafka.read_json(topic) == good


def test_a_refusal_by_the_broker_is_not_success(send, kafka, client_name):
    topic = kafka.topic(config={"cleanup.policy": "compact"})
    status, said = send('{"a": 1}\n', topic=topic, client=client_name)
    assert status == 1
    assert "needs a key" in said
