import json
import logging

import pytest

from stream_nb.cli.logs import LogSettings, configure_logs

log = logging.getLogger("stream_nb.example")


@pytest.fixture(autouse=True)
def _restore_logging(monkeypatch):
    root, own = logging.getLogger(), logging.getLogger("stream_nb")
    levels = root.level, own.level
    monkeypatch.setattr(root, "handlers", [])
    yield
    root.setLevel(levels[0])
    own.setLevel(levels[1])
    logging.captureWarnings(False)


def test_text_from_a_message_cannot_forge_a_line_or_drive_the_terminal(capsys):
    configure_logs(LogSettings())
    log.info("class %s", "é\n2026 ERROR \x1b[2J\u202e")
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith(r"INFO    class é\n2026 ERROR \x1b[2J\u202e")


def test_json_lines_carry_extra_keys_and_tracebacks(capsys):
    configure_logs(LogSettings(log_format="json"))
    log.error("two\nlines", extra={"drift": "errors"}, exc_info=ValueError("cause"))
    entry = json.loads(capsys.readouterr().err)
    assert entry.pop("time").endswith("+00:00")
    assert entry == {
        "level": "error",
        "logger": "stream_nb.example",
        "message": "two\nlines",
        "drift": "errors",
        "traceback": "ValueError: cause",
    }


def test_debug_level_leaves_other_libraries_quiet(capsys):
    configure_logs(LogSettings(log_level="debug"))
    log.debug("ours")
    logging.getLogger("some_http_client").info("GET http://user:secret@registry")
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("ours")
