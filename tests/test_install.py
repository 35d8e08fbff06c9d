"""The package as users get it. Slow, as each install compiles anew: `make test-install`."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.processes import CHECKOUT


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.install
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs(source, tmp_path):
    requirement = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT, cwd=tmp_path)
        [requirement] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run("env/bin/pip", "install", "--quiet", requirement, cwd=tmp_path)

    demo = run("env/bin/stream-nb", "demo", "--events", "200", cwd=tmp_path)
    assert "compiling" in demo.stderr
    assert "Predicted 200 events and learned 200 labels." in demo.stdout

    (tmp_path / "mail.csv").write_text("text,label\ncheap pills,spam\nsee you,ham\ncheap,\n")
    classified = run("env/bin/stream-nb", "classify", "mail.csv", cwd=tmp_path)
    assert classified.stderr == ""
    assert json.loads(classified.stdout.splitlines()[-1])["prediction"] == "spam"
    run("env/bin/stream-nb", "evaluate", "mail.csv", "--html", "report.html", cwd=tmp_path)
    assert "Learning curve" in (tmp_path / "report.html").read_text()
