import re
import time
import tomllib
from urllib.parse import urlsplit

import pytest
import yaml

from stream_nb.errors import SettingsError
from stream_nb.pipeline.problems import Problem
from stream_nb.web.settings import WebSettings, parse_address
from tests.support.pipeline import HAM, SPAM, new_engine, predict
from tests.support.processes import CHECKOUT
from tests.support.web import fetch, scrape

ODD_CLASS = 'a"} 1\nforged{x="\\'


def test_ready_waits_for_the_restore_and_health_for_the_loop(serve):
    worker = serve(stuck_after=60)

    def probes():
        return [fetch(worker.urls.metrics, path)[0] for path in ("/healthz", "/readyz")]

    assert probes() == [200, 503]
    worker.metrics.ready(True)
    assert probes() == [200, 200]
    worker.metrics.last_heartbeat -= 61
    assert probes() == [503, 503]
    worker.metrics.heartbeat()
    assert probes() == [200, 200]


def test_what_is_reported_is_served_and_no_content_is(serve):
    engine = new_engine([SPAM, HAM | {"label": ODD_CLASS}] * 10)
    worker = serve(engine)
    metrics = worker.metrics
    assert not {"accuracy", "consumer_lag", "snapshot_age_seconds"} & set(
        scrape(worker.urls.metrics)
    )

    metrics.batch(*predict(engine, [SPAM, {"text": HAM["text"]}, {"new": "field"}])[1:])
    metrics.dead_letter(Problem("unreadable", "private reason"), "in/0/1", b"private bytes")
    metrics.committed(0.02)
    metrics.aborted()
    metrics.gap(7)
    metrics.tombstones(2)
    metrics.late_label_outcome("unmatched", 4)
    metrics.lag(consumer=5, journal=0)
    metrics.snapshot(time.time() - 1000)
    expected = {
        "events_total": 3,
        "labels_total": 1,
        ("predictions_total", "spam"): 1,
        ("predictions_total", ODD_CLASS): 1,
        ("null_predictions_total", "no_evidence"): 1,
        ("dead_letters_total", "unreadable"): 1,
        ("late_labels_total", "unmatched"): 4,
        ("commit_seconds_bucket", "0.01"): 0,
        ("commit_seconds_bucket", "0.025"): 1,
        "aborts_total": 1,
        "gap_messages_total": 7,
        "tombstones_total": 2,
        "consumer_lag": 5,
        "journal_lag": 0,
        "snapshot_age_seconds": pytest.approx(1030, abs=30),
        "accuracy": 1,
        "model_version": 21,
        "model_size_bytes": engine.model.size_bytes,
        "evictions_total": 0,
    }
    samples = scrape(worker.urls.metrics)
    assert {name: samples[name] for name in expected} == expected
    assert not re.search("private|pills|lunch", fetch(worker.urls.metrics)[1])
    assert [fetch(worker.urls.metrics, path)[0] for path in ("/", "/api/state")] == [404, 404]


def test_a_wrong_label_field_puts_no_content_in_class_names(serve):
    engine = new_engine(label_field="text")
    worker = serve(engine)
    for start in (0, 3, 100):
        events = [{"text": f"private {start + n}", "n": n} for n in range(start + 3)]
        worker.metrics.batch(*predict(engine, events)[1:])
        assert "private" not in fetch(worker.urls.metrics)[1]
    assert worker.metrics.predicted.any()


def test_two_workers_on_one_host_get_a_port_each(serve):
    defaults = {
        name: getattr(WebSettings(), name) for name in ("metrics_address", "dashboard_address")
    }
    urls = [*serve(**defaults).urls, *serve(**defaults).urls]
    assert len({urlsplit(url).port for url in urls}) == 4
    assert {(urlsplit(url).hostname, fetch(url)[0]) for url in urls} == {("127.0.0.1", 200)}


def test_a_named_port_in_use_is_an_error_and_off_is_off(serve):
    taken = urlsplit(serve().urls.metrics).netloc
    with pytest.raises(SettingsError, match=f"metrics_address {taken} is in use"):
        serve(metrics_address=taken)
    assert serve(metrics_address="off", dashboard_address="off").urls == (None, None)


def test_the_manual_lists_every_metric_and_the_alerts_use_real_ones(serve):
    page = fetch(serve(new_engine()).urls.metrics)[1]
    served = set(re.findall(r"# TYPE stream_nb_(\w+)", page))
    manual = (CHECKOUT / "docs/monitoring.md").read_text(encoding="utf-8")
    assert served <= set(re.findall(r"`(\w+)[`{]", manual))
    alerts = (CHECKOUT / "deploy/alerts.yaml").read_text()
    assert set(re.findall(r"stream_nb_(\w+)", alerts)) <= served


def test_the_manifest_probes_what_its_settings_serve(serve):
    config, deployment, _ = yaml.safe_load_all((CHECKOUT / "deploy/kubernetes.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    address = tomllib.loads(config["data"]["service.toml"])["metrics_address"]
    assert parse_address(address, "") == ("0.0.0.0", container["ports"][0]["containerPort"])
    url = serve().urls.metrics  # still restoring
    kinds = ("startupProbe", "livenessProbe", "readinessProbe")
    assert [fetch(url, container[kind]["httpGet"]["path"])[0] for kind in kinds] == [200, 200, 503]
