"""The short chaos run, and proof that its checker can fail."""

import dataclasses

import pytest

from tests.chaos.checker import check
from tests.chaos.plan import SHORT, Plan
from tests.chaos.run import Run
from tests.chaos.saboteur import FOLDER_VARIABLE

pytestmark = pytest.mark.timeout(600)


def play(*arguments, **options):
    with Run(*arguments, **options) as run:
        try:
            return run.play()
        finally:
            run.fleet.close()
            print(*run.fleet.logs, sep="\n")


def test_the_faults_come_from_the_seed():
    assert Plan(seed=1).draw_faults() == Plan(seed=1).draw_faults() != Plan(seed=2).draw_faults()
    assert len({fault.kind for fault in Plan(faults=10).draw_faults()}) == 5
    assert len({fault.kind for fault in SHORT.draw_faults()}) == 4


def test_nothing_is_lost_or_doubled_through_every_fault_of_a_worker(bootstrap_servers):
    evidence = play(SHORT, bootstrap_servers)
    verdict = check(evidence)
    assert verdict.passed, f"{verdict}\n{evidence.crashes}"
    assert verdict.checked["predictions"] >= 0.99 * SHORT.events
    assert verdict.checked["final models"] >= SHORT.workers
    assert verdict.checked["corrections of a learned label"] > 100
    assert verdict.checked["of the dead letters, unmatched labels"] > 10

    first_thoughts = [entry for entry in evidence.journal if entry["type"] != "correct"]
    uncorrected = check(dataclasses.replace(evidence, journal=first_thoughts))
    assert uncorrected.wrong["late-labelled events lost"] > 0

    # The same labels in another order make another model, and the checker must see that.
    reordered = check(dataclasses.replace(evidence, journal=evidence.journal[::-1]))
    assert reordered.wrong["final models that differ"] == verdict.checked["final models"]
    assert reordered.wrong["recomputed predictions that differ"] > 0


def test_the_checker_fails_when_transactions_are_sabotaged(bootstrap_servers, tmp_path):
    plan = Plan(workers=1, events=3000, faults=0, label_window=0)
    # Small batches, so that there are two to tear.
    env = {FOLDER_VARIABLE: str(tmp_path), "STREAM_NB_BATCH_SIZE": "300"}
    evidence = play(plan, bootstrap_servers, module="tests.chaos.saboteur", env=env)
    verdict = check(evidence)
    assert not verdict.passed
    for what in ("predictions lost", "predictions doubled or stray", "labels lost"):
        assert verdict.wrong[what] > 0, str(verdict)

    # Even these workers do not journal a label again, so that has to be forged.
    doubled = check(dataclasses.replace(evidence, journal=evidence.journal * 2))
    assert doubled.wrong["labels doubled or stray"] > 0
