import doctest
import re
import tomllib

import pytest

from stream_nb import NaiveBayes
from tests.support.processes import CHECKOUT

PAGES = [
    CHECKOUT / "README.md",
    *sorted(CHECKOUT.glob("docs/*.md")),
    *sorted(CHECKOUT.glob("consumers/**/*.md")),
]


def name(page):
    return str(page.relative_to(CHECKOUT))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if ">>> " in page.read_text()], ids=name)
def test_the_python_examples_give_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert (results.failed, results.attempted) == (0, page.read_text().count(">>> "))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (CHECKOUT / "README.md").read_text()
    assert [
        page.name for page in CHECKOUT.glob("docs/*.md") if f"(docs/{page.name})" not in readme
    ] == []


def test_the_field_rules_of_the_model_page_do_what_it_says():
    (rules,) = re.findall(r"```toml\n(.*?)```", (CHECKOUT / "docs/model.md").read_text(), re.S)
    model = NaiveBayes(**tomllib.loads(rules))
    model.learn_one({"status": 404, "price": 3.5, "tokens": {"buy": 2}, "other": "x"}, "a")
    model.learn_one({"status": 200, "price": 90, "tokens": {"sell": 1}, "other": "y"}, "b")
    event = {"status": "404", "price": "3.50", "tokens": ["buy"], "other": "y"}
    evidence = model.explain_one(event).evidence
    assert {item.field for item in evidence if item.weight > 0} == {"status", "price", "tokens"}
    assert "other" not in {item.field for item in evidence}
