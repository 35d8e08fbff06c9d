import json
from typing import NamedTuple

import pytest

from stream_nb.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """cli("classify", path) runs the command in this process, in the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as exit:
            main(list(map(str, arguments)))
        result = Result(exit.value.code, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def write_events(tmp_path):
    def write(events, name="events.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(event) + "\n" for event in events))
        return tmp_path / name

    return write
