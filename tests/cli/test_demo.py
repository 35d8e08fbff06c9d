import re
from urllib.request import urlopen

from stream_nb.pipeline.synthetic import support_messages


def test_the_synthetic_stream_is_seeded():
    assert list(support_messages(50)) == list(support_messages(50)) != list(support_messages(50, 1))


def test_the_demo_learns_and_serves_its_dashboard(start_command):
    demo = start_command("demo", "--keep-open", events=300, dashboard_address="127.0.0.1:0")
    demo.wait_for_output("until Ctrl-C")
    assert "mock cluster" in demo.output
    assert "Predicted 300 events and learned 300 labels." in demo.output
    assert float(re.search(r"Accuracy: ([\d.]+)% overall", demo.output)[1]) > 80
    assert "stream-nb evaluate" in demo.output
    with urlopen(re.search(r"Dashboard: (\S+)", demo.output)[1]) as response:
        assert b"<!doctype html>" in response.read()
    demo.process.send_signal(2)
    assert demo.wait() == 0


def test_a_file_larger_than_the_mock_keeps_loses_nothing(start_command, write_events):
    events = [{**event, "padding": "x" * 60_000} for event in support_messages(150)]
    events[5:5] = [{"padding": "x" * 1_100_000}, {"label": ["not", "a", "name"]}]
    terminal = {"FORCE_COLOR": "1", "TERM": "xterm"}
    demo = start_command("demo", write_events(events), dashboard_address="off", env=terminal)
    assert demo.wait() == 1
    assert "line 6: over the" in " ".join(demo.output.split())
    assert "Predicted 151 events and learned 150 labels." in demo.output
    assert "Dead letters: 1 " in demo.output
    assert events[-1]["text"][:12] in demo.output
