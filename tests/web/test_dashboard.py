import base64
import json
from email.message import Message

import pytest
from playwright.sync_api import expect

from stream_nb.errors import SettingsError
from stream_nb.pipeline.metrics.monitor import Monitor
from stream_nb.pipeline.metrics.recorder import Metrics
from stream_nb.pipeline.problems import Problem
from stream_nb.pipeline.settings import PipelineSettings
from stream_nb.web.dashboard import Dashboard
from stream_nb.web.server import MAX_BODY, Request
from stream_nb.web.settings import Address, WebSettings
from tests.support.pipeline import HAM, SPAM, new_engine, predict, too_deep
from tests.support.web import fetch

TOKEN = "a-token-of-enough-length"
MARKUP_LABEL = "<img src=x onerror=alert(1)>"
MARKUP_WORD = "<b>x</b>"
expect.set_options(timeout=30_000)


def try_event(url, body):
    return fetch(url, "/api/try", body, Content_Type="application/json")


@pytest.mark.parametrize(
    ("listening_on", "host", "status"),
    [
        ("127.0.0.1", "LOCALHOST:9", 200),
        ("127.0.0.1", "[::1]:9", 200),
        ("127.0.0.1", "proxy.example", 200),
        ("127.0.0.1", "other.example", 403),
        ("127.0.0.1", "localhost.other.example", 403),
        ("127.0.0.1", "192.0.2.1", 403),
        ("127.0.0.1", "[", 403),
        ("127.0.0.1", "", 403),
        ("0.0.0.0", "192.0.2.1:8464", 200),
        ("0.0.0.0", "other.example", 403),
    ],
)
def test_only_its_own_host_names_are_answered(listening_on, host, status):
    settings = WebSettings(dashboard_token=TOKEN, dashboard_hosts=("proxy.example",))
    address = Address(listening_on, None)
    dashboard = Dashboard(Monitor(Metrics()), settings, PipelineSettings(), address, "filter")
    headers = Message()
    headers["Host"], headers["Authorization"] = host, f"Bearer {TOKEN}"
    assert dashboard(Request("GET", "/api/state", "", headers, b"")).status == status


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"dashboard_address": "0.0.0.0"}, "needs dashboard_token"),
        ({"dashboard_address": "[::]:8000"}, "needs dashboard_token"),
        ({"dashboard_hosts": ("proxy.example",)}, "needs dashboard_token"),
        ({"dashboard_token": ""}, "16 characters"),
        ({"metrics_address": "9000"}, "HOST:PORT"),
        ({"metrics_address": "localhost:99999"}, "HOST:PORT"),
    ],
)
def test_unsafe_or_wrong_settings_are_refused(given, cause):
    with pytest.raises(SettingsError, match=cause):
        WebSettings(**given)


def test_a_token_guards_every_path(serve):
    url = serve(new_engine(), dashboard_token=TOKEN).urls.dashboard
    for wrong in ("", "Bearer wrong", "Basic é", "Basic =", f"Bearer {TOKEN[:-1]}"):
        assert fetch(url, "/api/state", Authorization=wrong)[0] == 401
    assert (fetch(url)[0], try_event(url, "{}")[0]) == (401, 401)
    password = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    assert fetch(url, "/api/state", Authorization=f"Basic {password}")[0] == 200


def test_trying_an_event_explains_it_and_changes_nothing(serve):
    engine = new_engine([SPAM, HAM] * 10)
    worker, before = serve(engine), engine.model.digest()
    url = worker.urls.dashboard
    answer = json.loads(try_event(url, json.dumps({"text": "pills", "label": "ham"}))[1])
    assert (answer["prediction"], answer["explanation"][0]["value"]) == ("spam", "pills")
    assert try_event(url, "[]") == (400, "expected a JSON object, found a list")
    assert try_event(url, json.dumps(too_deep()))[0] == 400
    assert fetch(url, "/api/try", "", Content_Length=str(MAX_BODY + 1))[0] == 413
    assert fetch(url, "/api/try", "{}", Content_Type="text/plain")[0] == 415
    assert fetch(url, "/api/state", "{}")[0] == 405
    assert (engine.model.digest(), worker.metrics.totals["events"]) == (before, 0)


def test_the_page_shows_markup_as_text(serve, page):
    engine = new_engine()
    worker = serve(engine, name="<i>filter</i>")
    marked = {"text": MARKUP_WORD, "label": MARKUP_LABEL}
    worker.metrics.batch(*predict(engine, [marked, HAM] * 50)[1:])
    worker.metrics.dead_letter(Problem("unreadable", "<u>bad</u>"), "in/0/7", b"<s>\xff</s>")
    worker.metrics.lag(consumer=1234)
    page.goto(worker.urls.dashboard)

    expect(page.locator("h1")).to_have_text("<i>filter</i>")
    expect(page.locator("#tiles")).to_contain_text("1,234")
    for panel in ("#mix", "#confusion", "#telling"):
        expect(page.locator(panel)).to_contain_text(MARKUP_LABEL)
    expect(page.locator("#telling")).to_contain_text("<")
    expect(page.locator("#dead-letters")).to_contain_text("<u>bad</u><s>\\xff</s>")
    expect(page.locator("main")).to_contain_text("labelled events only")
    for panel in ("#accuracy", "#throughput", "#lag"):
        expect(page.locator(f"{panel} path").first).to_be_attached()

    page.fill("#event", MARKUP_WORD)
    page.click("#try")
    expect(page.locator("#answer strong")).to_have_text(MARKUP_LABEL)
    expect(page.locator("#answer")).to_contain_text(MARKUP_WORD)
    assert page.locator("img, b, u, s, h1 i").count() == 0

    page.set_viewport_size({"width": 380, "height": 800})
    page.wait_for_timeout(1500)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_page_says_when_the_worker_is_restoring_or_gone(serve, page):
    worker = serve(dashboard_token=TOKEN)
    page.goto(worker.urls.dashboard.replace("//", f"//anyone:{TOKEN}@"))
    expect(page.locator("#status")).to_have_text("restoring")
    page.click("#try")
    expect(page.locator("#answer")).to_contain_text("still being restored")
    worker.stop()
    expect(page.locator("#offline")).to_be_visible()
