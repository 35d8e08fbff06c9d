"""Permissions are tested with the broker that enforces them, in tests/kafka/test_security.py."""

import pytest

from stream_nb.cli.main import main
from tests.support.kafka import unique
from tests.support.ports import dead_address
from tests.support.processes import flags


@pytest.fixture
def check(bootstrap_servers, client_name, capsys):
    def check(**settings):
        with pytest.raises(SystemExit) as status:
            main(
                [
                    "check",
                    *flags(bootstrap_servers=bootstrap_servers, client=client_name, **settings),
                ]
            )
        return status.value.code, *capsys.readouterr()

    return check


def test_it_lists_what_is_needed_and_creates_nothing(check, kafka):
    name, source, output = unique(), kafka.topic(), kafka.topic()
    status, out, problems = check(name=name, input=source, output=output)
    assert (status, problems) == (0, "")
    assert f"--topic {source} --operation Read --operation DescribeConfigs\n" in out
    assert f"--topic {output} --operation Write --operation DescribeConfigs\n" in out
    assert f"--transactional-id {name}. --resource-pattern-type prefixed --operation Write" in out
    assert out.count("will be created") == 3
    assert not [topic for topic in kafka.admin.list_topics() if topic.startswith(name)]


def test_it_reports_every_problem_at_once(check, kafka):
    name, source = unique(), unique()
    kafka.topic(name=f"{name}.journal")
    status, out, problems = check(name=name, input=source, output=unique())
    assert status == 1
    assert "Ready" not in out
    missing, retention = problems.splitlines()
    assert missing == f"stream-nb: the input topic {source} does not exist"
    assert "retention.ms=604800000" in retention


def test_a_wrong_address_is_one_line(start_command, client_name):
    with dead_address() as address:
        settings = {"name": "n", "input": "in", "output": "out", "connect_timeout": 1}
        command = start_command("check", bootstrap_servers=address, client=client_name, **settings)
        assert command.wait() == 1
    (line,) = command.output.splitlines()
    assert line.startswith(f"stream-nb: no Kafka broker answered at {address} within 1 s")
    assert "refused" in line.lower()
