"""The short chaos run, and proof that its checker can fail."""

import dataclasses

import pytest

from tests.chaos.checker import check
from tests.chaos.plan import SHORT, Plan
from tests.chaos.run import Run, cluster_for
from tests.chaos.saboteur import FOLDER_VARIABLE
from tests.support.fixtures import needing_a_broker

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
    assert len({fault.kind for fault in SHORT.draw_faults()}) == 5


def test_nothing_is_lost_or_doubled_through_every_kind_of_fault():
    with needing_a_broker(), cluster_for(SHORT) as cluster:
        evidence = play(SHORT, cluster.bootstrap_servers, cluster.nodes)
    verdict = check(evidence)
    assert verdict.passed, verdict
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
    sabotage = {"module": "tests.chaos.saboteur", "env": {FOLDER_VARIABLE: str(tmp_path)}}
    verdict = check(play(plan, bootstrap_servers, **sabotage))
    assert not verdict.passed
    for what in ("predictions", "labels"):
        assert verdict.wrong[f"{what} lost"] > 0
        assert verdict.wrong[f"{what} doubled or stray"] > 0
