"""Metrics, probes, logs and the dashboard of `stream-nb run`, on the real broker."""

import json
import re

from tests.support.kafka import unique, wait_for
from tests.support.pipeline import HAM, SPAM
from tests.support.web import fetch, scrape


def test_a_running_worker_shows_what_it_has_done(kafka, start_worker):
    events = kafka.topic()
    swapped = [SPAM | {"label": "ham"}, HAM | {"label": "spam"}, SPAM, HAM]
    values = [*[SPAM, HAM] * 1000, *swapped * 250, {"renamed": "x"}, b"{private", None]
    kafka.send(events, values, [b"key"] * len(values))
    worker = start_worker(
        input=events, output=kafka.topic(), name=unique(), log_format="json", snapshot_interval=0.5
    )
    worker.wait_for_output("errors rose")
    url, dashboard = re.findall(r'(?:metrics|dashboard) at ([^"]+)', worker.output)
    expected = {
        "events_total": 3001,
        "labels_total": 3000,
        "model_version": 3000,
        "tombstones_total": 1,
        ("dead_letters_total", "unreadable"): 1,
        ("null_predictions_total", "no_evidence"): 1,
        "consumer_lag": 0,
        "journal_lag": 0,
        "aborts_total": 0,
        "ready": 1,
    }
    wait_for(lambda: expected.items() <= scrape(url).items(), pause=0.5)
    wait_for(lambda: "snapshot_age_seconds" in scrape(url), pause=0.5)
    samples = scrape(url)
    assert samples["commit_seconds_count"] >= 1
    assert samples["drifts_total", "errors"] >= 1
    assert [fetch(url, path)[0] for path in ("/healthz", "/readyz")] == [200, 200]

    state = json.loads(fetch(dashboard, "/api/state")[1])
    (letter,) = state["dead_letters"]
    assert (letter["source"], letter["excerpt"]) == (f"{events}/0/3001", "{private")
    assert worker.stop() == 0
    assert "private" not in worker.output
    assert "errors" in [json.loads(line).get("drift") for line in worker.output.splitlines()]
