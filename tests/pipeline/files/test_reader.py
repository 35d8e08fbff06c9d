import contextlib
import csv
import gzip
import io
import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.files.chunk import FileError
from stream_nb.pipeline.files.reader import read_events
from stream_nb.pipeline.files.settings import FileSettings
from stream_nb.pipeline.files.source import MAX_LINE_BYTES

EVENTS = [
    {"id": "007", "text": 'Un café, s’il "vous" plaît', "price": 1234.5, "new": True, "label": "1"},
    {"id": "8", "text": "645", "price": -2, "new": False, "label": "NA"},
    {"id": "9", "text": "très bien;\nmerci à vous", "price": None, "new": None, "label": None},
]
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)
CSV = (
    'id,text,price,new,label\n007,"Un café, s’il ""vous"" plaît",1234.5,true,1\n'
    '8,645,-2,false,NA\n9,"très bien;\nmerci à vous",,,\n'
)
EXCEL = (
    "Orders, March;;;;\r\n;;;;\r\nID;text;price;new; Label \r\n"
    '007;"Un café, s’il ""vous"" plaît";1.234,50 €;TRUE;1\r\n;;;;\r\n'
    '8;645;(2);FALSE;NA\r\n9;"très bien;\r\nmerci à vous";#N/A;;\r\n\r\n'
)
TSV = CSV.replace(", s", "@").replace(",", "\t").replace("@", ", s")


class Trickle(io.RawIOBase):
    """A pipe that delivers `pieces` one read at a time."""

    def __init__(self, pieces):
        self.pieces = list(filter(None, pieces))

    def readable(self):
        return True

    def readinto(self, buffer):
        piece = self.pieces.pop(0) if self.pieces else b""
        buffer[: len(piece)] = piece
        return len(piece)


def read(content, name="", fields=None, **file_settings):
    """Events by line, and reasons by line."""
    content = content.encode() if isinstance(content, str) else content
    raw = Trickle(content) if isinstance(content, list) else io.BytesIO(content)
    model = ModelSettings(fields=fields or {})
    events, bad = {}, {}
    for chunk in read_events(
        io.BufferedReader(raw), name, FileSettings(**file_settings), None, model
    ):
        events.update(zip(chunk.lines, chunk.events, strict=True))
        bad.update(chunk.bad)
    return events, bad


def column(*cells, delimiter=",", name="x", **options):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([(name, "label"), *((c, "a") for c in cells)])
    events, bad = read(table.getvalue(), **options)
    assert not bad
    return [event[name] for event in events.values()]


FORMS = {
    "json lines": LINES.encode(),
    "json lines, NaN": LINES.replace('"price": null', '"price": NaN').encode(),
    "json lines, BOM, CRLF, blanks": LINES.replace("\n", "\r\n \r\n").encode("utf-8-sig"),
    "json lines, PowerShell": LINES.encode("utf-16"),
    "json lines, no last newline": LINES.strip().encode(),
    "array": json.dumps(EVENTS).encode(),
    "array, indented": json.dumps(EVENTS, indent=2).encode("utf-8-sig"),
    "objects, indented": "\n".join(json.dumps(event, indent=2) for event in EVENTS).encode(),
    "csv": CSV.encode(),
    "csv, BOM": CSV.encode("utf-8-sig"),
    "csv, CR": CSV.replace("\n", "\r").encode(),
    "csv, sep hint": f"sep=,\n{CSV}".encode(),
    "csv, header repeated": CSV.replace("8,645", "id,text,price,new,label\n8,645").encode(),
    "tsv": TSV.encode(),
    "tsv, Excel's Unicode text": TSV.encode("utf-16"),
    "continental Excel": EXCEL.encode("cp1252"),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_events(form, pack):
    events, bad = read(pack(FORMS[form]))
    assert (json.dumps(list(events.values())), bad) == (json.dumps(EVENTS), {})


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from([form for form in FORMS if form.startswith(("json", "array", "objects"))]),
    st.lists(st.integers(4, 500)),
)
def test_json_does_not_depend_on_how_it_arrives(form, cuts):
    content, cuts = FORMS[form], [0, *sorted(cuts), None]
    pieces = [content[start:end] for start, end in itertools.pairwise(cuts)]
    assert read(pieces) == read(content)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text('ab,;"\n é\t', max_size=8), min_size=1, max_size=6), st.integers(1, 9))
def test_csv_round_trip_in_any_pieces(texts, size):
    texts = [f"<{text}>" for text in texts]
    table = io.StringIO()
    csv.writer(table).writerows((text, "a") for text in texts)
    body = table.getvalue().encode()
    pieces = [b"text,label\r\n", *(body[i : i + size] for i in range(0, len(body), size))]
    events, bad = read(pieces)
    assert ([event["text"] for event in events.values()], bad) == (texts, {})


@pytest.mark.parametrize("first", [b'{"text": "a"}\n', b"text,label\na,b\n"])
def test_a_line_is_given_before_the_next_is_read(first):
    pipe = Trickle([first, b"later\n"])
    chunks = read_events(io.BufferedReader(pipe))
    assert next(chunk for chunk in chunks if chunk.events).events[0]["text"] == "a"
    assert pipe.pieces == [b"later\n"]


def test_a_bad_json_line_costs_only_itself():
    lines = [b'ail"}', b'{"a": 1}', b"\xff", b"[]", b'{"a": 1} {"a": 2}', b'{"a":', b"3}"]
    events, bad = read(b"\n".join([*lines, b"[" * 10_000, b"", b'{"a": 4}']))
    assert events == {2: {"a": 1}, 10: {"a": 4}}
    assert list(bad) == [1, 3, 4, 5, 6, 7, 8]


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(["{}", "{}{}", '{"a":', '{"a":[{}', "{}}", "{}]}", ",{}]}", ""])))
def test_only_a_line_of_one_object_is_an_event(lines):
    events, bad = read("\n".join([*lines, ""]), file_format="jsonl")
    assert list(events) == [n for n, line in enumerate(lines, 1) if line == "{}"]
    assert list(bad) == [n for n, line in enumerate(lines, 1) if line not in ("{}", "")]


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [(b"{}", b"{}", {}), (b"a,b\nx,y", b"x,y", {}), (b"x", b"x", {"file_format": "text"})],
)
def test_an_endless_line_is_refused(header, row, options):
    events, bad = read(b"\n".join([header, b"x" * (2 * MAX_LINE_BYTES), row]), **options)
    assert len(events) == 2
    assert ["limit" in reason for reason in bad.values()] == [True]


def test_a_bad_item_of_an_array_costs_only_itself():
    events, bad = read('[{"a": "}]"}, 5, "x,{", {"a": oops}, [{}], {"a": {"b": [1]}}]')
    assert events == {1: {"a": "}]"}, 6: {"a": {"b": [1]}}}
    assert list(bad) == [2, 3, 4, 5]


def test_bad_rows_are_numbered_by_their_line():
    table = b'text,label\n"two\nlines",a\n"open,b\nshort\n1,2,3\n\xff,c\n"fine",d\n'
    events, bad = read(table, encoding="utf-8")
    assert {line: event["label"] for line, event in events.items()} == {2: "a", 8: "d"}
    assert sorted(bad) == [4, 5, 6, 7]
    assert "--encoding" in bad[7]


def test_a_tsv_that_never_quotes_keeps_its_quotation_marks():
    events, bad = read('label\ttext\na\t"Hi" he said\nb\t"open\nc\tplain\n')
    assert ([e["text"] for e in events.values()], bad) == (['"Hi" he said', '"open', "plain"], {})


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1", "2.5", "1e3", "n/a", "?", ""], {}, [1, 2.5, 1000.0, None, "?", None]),
        (["10115", "01067"], {}, ["10115", "01067"]),
        (["NA", "EU", "true"], {}, ["NA", "EU", "true"]),
        (["1,234", "2.5"], {}, [1234, 2.5]),
        (["1.234"], {}, [1.234]),
        (["1.234", "2,5"], {"delimiter": ";"}, [1234, 2.5]),
        (["1,234", "0,125"], {"delimiter": ";"}, [1.234, 0.125]),
        (["1,234"], {"delimiter": ";", "decimal_mark": "point"}, [1234]),
        (["1\u00a0234,5", "12%", "3-"], {"delimiter": "\t"}, [1234.5, 0.12, -3]),
        (["1.10", "2"], {"fields": {"x": "category"}}, ["1.10", "2"]),
        (["007", "x", "y"], {"fields": {"*": "number"}}, [7, "x", "y"]),
        (["17", "18"], {"name": "id"}, [17, 18]),
        (["1.10", "1e5", "17"], {"name": "id"}, ["1.10", "1e5", "17"]),
    ],
)
def test_cell_types(cells, options, expected):
    assert repr(column(*cells, **options)) == repr(expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;label\n1;a\n1.234;b\n", r"line 3: '1.234' in column 'x' .* --decimal-mark"),
        ('x,label\n"1,234",a\n', r"line 2: '1,234' in column 'x' .* --decimal-mark"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "add a header row"),
        ("x,x,label\n1,a,b\n", "2 columns are named 'x'"),
        ("disk full\ndisk fine\n", "--file-format text"),
        (b"PK\x03\x04\x14\x00\x06\x00,,\n", "not a text file"),
        ('[{"a": 1}, {"a": ', "cut short.* item 2"),
        (gzip.compress(LINES.encode())[:-12], "gzip data is damaged or cut short"),
    ],
)
def test_what_cannot_be_read_is_named(content, message):
    with pytest.raises(FileError, match=message):
        read(content)


def test_an_index_column_without_a_name_is_left_out():
    assert read(",x,y\n0,a,b\n1,c,d\n")[0] == {2: {"x": "a", "y": "b"}, 3: {"x": "c", "y": "d"}}


def test_a_cell_may_hold_a_zero_byte():
    assert column("a\0b", "c") == ["a\0b", "c"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(list(FORMS)),
    st.lists(st.tuples(st.integers(0, 200), st.sampled_from(b"\0\xff\"'\\\n\r\t,;.[]{}1e-%("))),
    st.integers(0, 400),
)
def test_damage_gives_bad_lines_or_a_named_error(form, edits, length):
    content = bytearray(FORMS[form][:length])
    for place, byte in edits:
        content.insert(place, byte)
    with contextlib.suppress(FileError):
        events, bad = read(bytes(content))
        assert not events.keys() & bad.keys()


def test_years_may_name_columns():
    assert read("town,2024\na,1\n")[0] == {2: {"town": "a", "2024": 1}}


def test_one_column_and_plain_text():
    assert read("text\nhi there\n", "a.csv")[0] == {2: {"text": "hi there"}}
    assert read("a, b\n\nc\n", file_format="text")[0] == {1: {"text": "a, b"}, 3: {"text": "c"}}


@pytest.mark.parametrize("content", ["", "\n\n", "\ufeff", "[]", "a,b\n"])
def test_a_file_without_events(content):
    assert read(content) == ({}, {})


def test_utf8_that_begins_late_or_straddles_a_block():
    for padding in ("x", "xx", "é", "xé"):
        text = padding + padding[-1] * 1_100_000 + "é"
        assert read(f"text,label\n{text},a\n")[0] == {2: {"text": text, "label": "a"}}
