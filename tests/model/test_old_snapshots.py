"""Snapshots of every format version so far still open, with the same counts and answers."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from stream_nb import NaiveBayes
from stream_nb.model import snapshot, storage
from stream_nb.model.kernel import layout
from tests.model.make_fixtures import MODELS, observe
from tests.support import streams
from tests.support.models import assert_distribution

FIXTURES = Path(__file__).parent / "fixtures"
PAGE = Path(__file__).parents[2] / "docs" / "snapshot-file.md"


@pytest.mark.parametrize("version", range(1, snapshot.FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", MODELS)
def test_an_old_snapshot_opens_and_goes_on(name, version):
    path = FIXTURES / f"format-{version}" / f"{name}.snapshot"
    model, expected = NaiveBayes.load(path), json.loads(path.with_suffix(".json").read_text())
    found = observe(model, expected["questions"])
    assert found.pop("answers") == [pytest.approx(a, abs=1e-9) for a in expected.pop("answers")]
    assert found == expected
    for shares in model.predict_then_learn(*streams.split(streams.mixed(100, seed=2))):
        assert_distribution(shares)


def test_the_documented_records_are_the_real_ones():
    rows = re.findall(
        r"^(?:### (\w+)|\| `(\w+)` \| (\w+)(?: \[(.*)\])? \|)", PAGE.read_text(), re.M
    )
    documented = {}
    for heading, name, kind, shape in rows:
        if heading:
            columns = documented[heading] = []
        elif documented:
            columns.append((name, f"<{kind}", tuple(map(int, re.findall(r"\d+", shape)))))
    shapes = storage.shapes(np.zeros(1, layout.HEAD)[0])
    records = {name: dtype.descr for name, (dtype, _) in shapes.items() if dtype.names}
    assert {name: np.dtype(columns).descr for name, columns in documented.items()} == records
