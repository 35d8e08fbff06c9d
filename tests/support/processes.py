"""Run `stream-nb` as a user does: in a process of its own, in an empty folder."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.support.kafka import PATIENCE, wait_for

CHECKOUT = Path(__file__).parents[2]


def flags(**settings: object) -> list[str]:
    """Settings as arguments.

    >>> flags(exit_when_idle=2, learn=False, input=["a", "b"])
    ['--exit-when-idle=2', '--no-learn', '--input=a', '--input=b']
    """
    arguments = []
    for name, value in settings.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            arguments.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            items = value if isinstance(value, list | tuple) else [value]
            arguments += [f"--{flag}={item}" for item in items]
    return arguments


class Command:
    """A running `python -m stream_nb ...`. `module` names a test's own wrapper to run instead."""

    def __init__(
        self,
        arguments: Sequence[object],
        env: Mapping[str, str] | None = None,
        module: str = "stream_nb",
    ) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="stream-nb-")
        self.folder = Path(self._scratch.name, "empty")
        self.folder.mkdir()
        self._log = Path(self._scratch.name, "output")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("STREAM_NB_")}
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", module, *map(str, arguments)],
                cwd=self.folder,
                env={**inherited, "PYTHONPATH": str(CHECKOUT), **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def output(self) -> str:
        """Standard output and standard error so far."""
        return self._log.read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def wait(self, timeout: float = PATIENCE) -> int:
        try:
            return self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"still running after {timeout} s:\n{self.output}") from None

    def finish(self, timeout: float = PATIENCE) -> str:
        """Wait for a successful exit and return the output."""
        assert self.wait(timeout) == 0, self.output
        return self.output

    def wait_for_output(self, text: str, timeout: float = PATIENCE) -> None:
        wait_for(lambda: not self.running or text in self.output, timeout)
        assert text in self.output, self.output

    def stop(self) -> int:
        self.process.terminate()
        return self.wait()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def close(self) -> None:
        self.kill()
        self._scratch.cleanup()
