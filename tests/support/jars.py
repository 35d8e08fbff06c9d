"""Apache Kafka's jars, gathered once by Maven into the user's cache folder."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

KAFKA_VERSION = "4.4.0"


class NoBrokerError(Exception):
    """This machine cannot run a real broker; the message says why."""


def kafka_jars() -> Path:
    if not shutil.which("java"):
        raise NoBrokerError("Java 17 or later is not installed")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stream-nb-tests"
    cache.mkdir(parents=True, exist_ok=True)
    jars = cache / f"kafka-{KAFKA_VERSION}"
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            _download(cache / "partial").rename(jars)
    return jars


def _download(folder: Path) -> Path:
    if not shutil.which("mvn"):
        raise NoBrokerError("Maven is not installed")
    shutil.rmtree(folder, ignore_errors=True)
    pom = Path(__file__).with_name("pom.xml")
    command = ["mvn", "--batch-mode", "--quiet", f"--file={pom}", "dependency:copy-dependencies"]
    command += [f"-Dkafka.version={KAFKA_VERSION}", f"-DoutputDirectory={folder}"]
    maven = subprocess.run([*command, "-DincludeScope=runtime"], capture_output=True, text=True)
    if maven.returncode:
        raise NoBrokerError(f"Maven could not gather Kafka's jars: {maven.stdout[:500]}")
    return folder
