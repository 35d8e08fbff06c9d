"""python -m tests.chaos: strike a fleet on real Kafka with faults, then check its output."""

import argparse
import dataclasses
import logging
import signal
import sys
import tempfile
import time
from functools import partial

from tests.chaos.checker import check
from tests.chaos.plan import Plan
from tests.chaos.run import Run, cluster_for


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    for field in dataclasses.fields(Plan):
        flag = "--" + field.name.replace("_", "-")
        parser.add_argument(flag, type=int, default=field.default, help="default: %(default)s")
    plan = Plan(**vars(parser.parse_args()))
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the children are stopped
    say = partial(print, flush=True)
    say(plan)
    started = time.monotonic()
    with (
        cluster_for(plan) as cluster,
        Run(plan, cluster.bootstrap_servers, cluster.nodes, say) as run,
    ):
        try:
            evidence = run.play()
        finally:
            run.fleet.close()
            with tempfile.NamedTemporaryFile(
                "w", prefix="chaos-", suffix=".log", delete=False
            ) as log:
                log.write("\n".join(run.fleet.logs))
            say(f"the workers' logs are in {log.name}")
    verdict = check(evidence)
    say("faults: " + ", ".join(f"{count} {kind}" for kind, count in run.fleet.done.items()))
    say(f"{len(run.fleet.logs)} worker processes")
    say(f"longest wait for a commit: {run.longest_stall:.0f} s")
    say(f"took {time.monotonic() - started:.0f} s", *evidence.crashes, verdict, sep="\n")
    return 0 if verdict.passed else 1


if __name__ == "__main__":
    sys.exit(main())
