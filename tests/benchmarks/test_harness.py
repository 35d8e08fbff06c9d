"""What the benchmarks compute and check. No test here depends on how long anything takes."""

import gzip
import json
import math

import pytest

from benchmarks import file_sides, full_model, long_run, quality, speed, synthetic
from benchmarks.peers import vowpal
from benchmarks.peers.features import Schema
from benchmarks.peers.scoring import Feedback, Score, prequential
from benchmarks.report import Target
from benchmarks.timing import Timing, WrongResultError, interleave, speed_up
from benchmarks.workloads import SYNTHETIC, read_events, real
from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings


@pytest.mark.parametrize("workload", SYNTHETIC.values(), ids=SYNTHETIC)
def test_a_workload_is_seeded_and_can_be_learned_but_not_perfectly(workload):
    events = min(workload.small, 4_000)
    assert read_events(workload.file(30)) == read_events(workload.file(events), 30)
    assert (
        0.02 < quality.own_score(workload.file(events), Feedback()).error < 0.3
    )  # learning included


def test_the_vocabulary_keeps_growing():
    def words(events):
        texts = (event["text"] for event in synthetic.stream(synthetic.short_text, events))
        return len({word.strip(",.?!").lower() for text in texts for word in text.split()})

    assert words(20_000) > 3 * words(2_000)


def test_a_repeated_stream_says_so(tmp_path):
    path = tmp_path / "two.jsonl.gz"
    path.write_bytes(gzip.compress(b'{"label": "a"}\n{"label": "b"}\n'))
    workload = real("two", path)
    assert [event["label"] for event in read_events(workload.file(5))] == list("ababa")
    assert (workload.title(2), workload.title(5)) == ("two, 2", "two, 5 (2.5 passes)")


def test_peers_get_tokens_categories_and_numbers_but_no_id_or_label(tmp_path):
    event = {"id": 7, "text": "Go go: now", "log": {"level": "a:b", "ms": 2.5}, "label": "x"}
    path = tmp_path / "one.jsonl"
    path.write_text(json.dumps(event))
    assert vowpal.example(event, Schema.of(path)) == "| go:2 now log.level=a_b log.ms:2.5"


def test_a_result_is_the_median_of_each_rounds_ratio():
    order = []
    interleave({name: lambda name=name: order.append(name) for name in "ab"}, 3)
    assert "".join(order) == "abbaab"

    ours = [Timing(100, seconds, 0) for seconds in (1, 2, 4)]
    theirs = [Timing(10, seconds, 0) for seconds in (0.4, 0.2, 0.6)]
    assert speed_up("case", ours, theirs, "peer", Target("≥", 2)).cells() == [
        "case",
        "50/s",
        "peer: 25/s on the first 10",
        "1.5x (1 to 4)",
        "≥ 2: **missed**",
    ]


def test_a_run_too_short_to_time_meets_no_target():
    figure = speed_up("case", [Timing(9, -0.1, 0)], [Timing(9, 1, 0)], "peer", Target("≥", 2))
    assert "missed" in figure.verdict


def test_a_side_that_drops_predictions_fails():
    def only_the_first(path, output):
        output.write_text("{}\n")

    with pytest.raises(WrongResultError, match="1 predictions for 3 events"):
        file_sides.start_up_apart(only_the_first, SYNTHETIC["short_text"].file(3))


class LastLabel:
    def __init__(self):
        self.belief = {}

    def predict_proba_one(self, x):
        return self.belief

    def learn_one(self, x, y):
        self.belief = {y: 1.0}


@pytest.mark.parametrize(("delay", "error"), [(0, 2 / 6), (1, 3 / 5), (2, 4 / 4)])
def test_peers_are_scored_before_they_learn(delay, error):
    score = prequential(LastLabel(), [{}] * 6, list("aaabbb"), Feedback(delay), math.inf)
    assert score.error == error
    assert score.log_loss == pytest.approx(-math.log(1e-15) * error)


def test_the_best_peer_is_chosen_for_each_measure():
    peers = {"a": Score(0.2, 2.0), "b": Score(0.4, 1.0), "slow": None}
    streams = [
        quality.Comparison("easy", Score(0.025, 0.25), peers),
        quality.Comparison("hard", Score(0.4, 0.25), peers),
    ]
    error, log_loss, worse = quality.summary(streams, has_targets=True)
    assert (error.value, log_loss.value) == pytest.approx((0.5, 0.25))
    assert (worse.value, worse.ours) == (1, "hard")


def test_quality_runs_the_peers_under_every_condition(tmp_path):
    pytest.importorskip("vowpalwabbit")
    SYNTHETIC["numeric"].file(1_500).rename(tmp_path / "readings.jsonl")
    quality.main([str(tmp_path), "--json", str(tmp_path / "out.json")])

    saved = json.loads((tmp_path / "out.json").read_text())
    at_once, late, sparse = (saved[title][0] for title, _ in quality.CONDITIONS.values())
    assert list(at_once["peers"]) == ["vw_oaa", "river_GaussianNB", "river_HoeffdingTree"]
    assert at_once["peers"]["river_GaussianNB"]["error"] < 0.15
    for name, score in at_once["peers"].items():
        assert score["error"] < sparse["peers"][name]["error"]
        assert score["log_loss"] != late["peers"][name]["log_loss"]
    assert at_once["ours"]["error"] < late["ours"]["error"] < 0.4


def test_speed_runs_the_file_and_python_rows(tmp_path, capsys):
    pytest.importorskip("vowpalwabbit")
    rows = ["--rows", "classify", "batches", "--workloads", "short_text", "--sizes", "small"]
    speed.main([*rows, "--scale=0.01", "--repeats=1", f"--json={tmp_path / 'out.json'}"])

    _, (vw, river), (scikit_learn,) = json.loads((tmp_path / "out.json").read_text()).values()
    assert [vw["runs"][side][0]["events"] for side in ("ours", "theirs")] == [299, 299]
    assert scikit_learn["runs"]["ours"][0]["events"] == 300
    assert [row["target"][1] for row in (vw, river, scikit_learn)] == [2, 50, 4]
    assert "| short_text, 300 |" in capsys.readouterr().out


def test_the_long_run_fills_the_model():
    stages = long_run.run(ModelSettings(max_memory="1 MB"), 2, 5_000, with_uuids=True)
    assert [stage.events for stage in stages] == list(range(500, 5_001, 500))
    assert stages[-1].evictions > 0
    assert 0.5 < max(stage.model_megabytes for stage in stages) <= 1


def test_the_full_model_is_nearly_at_its_limit(tmp_path):
    version = full_model.save_full_model(ModelSettings(max_memory="4 MB"), tmp_path / "model")
    model = Model.load(tmp_path / "model")
    assert model.version == version
    assert model.evictions > 0
    assert 3_200_000 < model.size_bytes <= 4_000_000  # an eviction leaves under 3 MB
