import re
from pathlib import Path

from stream_nb.pipeline.synthetic import support_messages

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_the_text_and_the_json_agree(cli, write_events):
    path = write_events(support_messages(1000))
    options = ("--delay", 10, "--label-rate", 0.5)
    [result] = cli("evaluate", path, *options, "--json").lines
    text = cli("evaluate", path, *options).out
    assert 400 < result["learned"] < 600
    assert f"1,000 scored, {result['learned']} learned, each 10 events late" in text
    assert re.search(rf"stream-nb +{result['accuracy']:.2%} +{result['macro_f1']:.3f}", text)
    assert re.search(rf"majority class +{result['majority']['accuracy']:.2%}", text)
    first_row = " +".join(map(str, result["confusion"][0]))
    assert re.search(rf"{result['classes'][0]['name']} +{first_row}\n", text)
    assert "Warning" not in text


def test_the_report_shows_every_figure_and_keeps_markup_as_text(cli, write_events, page):
    events = [
        {"text": f"hello {n % 7}", "<b>tag": f"<i>{n % 2}</i>", "label": [MARKUP, "ham"][n % 2]}
        for n in range(200)
    ]
    [result] = cli("evaluate", write_events(events), "--html", "report.html", "--json").lines
    page.goto(Path("report.html").resolve().as_uri())

    assert f"{result['accuracy']:.1%}" in page.inner_text("#headline")
    assert "'<b>tag' gives the label away" in page.inner_text("#findings")
    assert MARKUP in page.inner_text("#classes")
    assert MARKUP in page.text_content("#confusion")
    assert "<i>0</i>" in page.inner_text("#telling")
    assert page.locator("body img, body b, #telling i").count() == 0
    for chart in ("curve", "calibration", "thresholds"):
        assert re.fullmatch(r"M[\d.,L]+", page.get_attribute(f"#{chart} g:last-child path", "d"))

    page.select_option("#threshold-class", label="ham")
    page.select_option("#threshold-value", label="0%")
    [ham] = [score for score in result["classes"] if score["name"] == "ham"]
    expected = f"Precision {ham['precision']:.1%}, recall {ham['recall']:.1%}."
    assert page.inner_text("#threshold-result").strip() == expected


def test_many_classes_fit_the_terminal_and_the_page(cli, write_events, page):
    events = [{"text": f"w{n % 77 // 2}", "label": f"class {n % 77}"} for n in range(1000)]
    text = cli("evaluate", write_events(events), "--html", "report.html").out
    assert "mistaken for" in text
    assert max(map(len, text.splitlines()[1:])) <= 100
    page.goto(Path("report.html").resolve().as_uri())
    assert page.locator("#classes tbody tr").count() == 77
    for width in (1280, 400):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
