import subprocess
import sys
from importlib.metadata import version

import pytest
import typer

from stream_nb.cli.main import app, main

COMMANDS = list(typer.main.get_group(app).commands)


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"stream-nb {version('stream-nb')}\n"


def test_help_imports_nothing_heavy():
    script = f"""
import contextlib, sys
from stream_nb.cli.main import main
for command in [[], *([name] for name in {COMMANDS})]:
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
sys.exit(", ".join(sorted({{"numba", "river"}} & set(sys.modules))) or 0)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Usage:") == len(COMMANDS) + 1
