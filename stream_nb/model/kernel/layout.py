"""The arrays that compiled code works on: what each holds.

The records of `State` are also the snapshot format, so a change to them is a new format version.
"""

from typing import Any, NamedTuple

import numpy as np

Record = Any  # one item of an array of records; compiled code reads its fields as attributes


def _record(**fields: Any) -> np.dtype:
    """Fields are listed widest first and fill whole words, so that records have no padding."""
    return np.dtype((np.record, list(fields.items())))


# A view is one way of reading a field. The first five are counted; the last keeps moments.
WORDS, PAIRS, STEMS, WHOLE, BINS, GAUSSIAN = range(6)
COUNTED_VIEWS, VIEWS = 5, 6
VIEW_NAMES = ("word", "pair", "stem", "category", "range", "number")

# Every example counts fully in the plain table, and as much as it surprised in the hard one.
PLAIN, HARD = range(2)
TABLES = 2

WEIGHTED, MULTINOMIAL, BERNOULLI, COMPLEMENT = range(4)

# ---- The model ----

HEAD = _record(
    version="<i8",
    classes="<i8",  # this and the next six: how much of each array is in use
    fields="<i8",
    features="<i8",
    cells="<i8",
    levels="<i8",
    words="<i8",
    names="<i8",
    evictions="<i8",
    vocabulary="<i8",  # words over all fields
    unit="<f8",  # what one label adds to a count; with a half-life it grows, so old counts fade
    prior_weight="<f8",
    prior_effort="<f8",
    calm_labels="<i8",  # this and the next two: see drift.py
    usual_surprise="<f8",
    excess="<f8",
)
CLASS = _record(
    examples="<f8",
    fixed_prior="<f8",
    mixed="<f8",  # labels that came while other classes were being labelled too
    recent="<f8",
    absence="<f8",  # the chance of going unlabelled for as long as this class has
    smoothing="<f8",  # this and the next two: see bernoulli.py
    all_absent="<f8",
    levelled="<f8",
)
FIELD = _record(
    key="<u8",
    mentions="<f8",
    vocabulary=("<i8", (COUNTED_VIEWS,)),
    weights=("<f8", (VIEWS, TABLES)),
    efforts=("<f8", (VIEWS, TABLES)),  # AdaGrad's sums of squared gradients
    last_seen="<i8",
    name_at="<u4",
    name_size="<u4",
)
MOMENTS = _record(n="<f8", mean="<f8", m2="<f8")
FEATURE = _record(
    key="<u8",
    field_key="<u8",
    mentions="<f8",
    last_seen="<u4",  # the version's low bits
    first_cell="<u4",
    word_at="<u4",
    cell_count="<u2",
    word_size="u1",
    view_id="u1",
)
# A feature has cells only for the classes it was seen in, side by side.
CELL = _record(plain="<f8", hard="<f8", label="<u4", owner="<u4")
LEVEL = _record(count="<f8", label="<u4", features="<u4")
RULES = _record(
    scoring="<i8",
    keep_words="<i8",
    fixed_priors="<i8",
    byte_limit="<i8",
    alpha="<f8",
    ddof="<f8",
    unit_growth="<f8",
    prior_window="<f8",
)


class State(NamedTuple):
    """Everything learned. The last four are derived from the rest and from the settings."""

    head: np.ndarray  # HEAD, one
    classes: np.ndarray  # CLASS
    fields: np.ndarray  # FIELD
    totals: np.ndarray  # float [field, counted view, table, class]: sums over the view's cells
    moments: np.ndarray  # MOMENTS [field, class]
    names: np.ndarray  # bytes of the fields' paths
    features: np.ndarray  # FEATURE
    cells: np.ndarray  # CELL
    words: np.ndarray  # bytes of the features' spellings
    levels: np.ndarray  # LEVEL
    field_index: np.ndarray
    feature_index: np.ndarray
    rules: np.ndarray  # RULES, one


# ---- A batch of events ----

# The first six are the field types of the settings. Python finishes values of the last three
# kinds, since normalising Unicode and reading or writing numerals are library work.
AUTO, TEXT, CATEGORY, NUMBER, COUNTS, IGNORE, FOREIGN, NUMERAL, UNSPELLED = range(9)

VALUE = _record(
    field_key="<u8",
    number="<f8",
    start="<i4",  # this and the next two point into `Events.text`; for the name, see paths.py
    stop="<i4",
    name_at="<i4",
    name_size="<i2",
    kind="i1",
    pending="i1",  # 0, FOREIGN, NUMERAL or UNSPELLED
)
ROW = _record(first_value="<i8", stop_value="<i8", packed_stop="<i8", fault="<i8")
TOO_BIG, TOO_DEEP, TOO_MANY_VALUES, PATH_TOO_LONG, BAD_COUNT, NOT_AN_OBJECT, ODD_KEY = range(1, 8)


class Events(NamedTuple):
    """Events as flat lists of values, each event's sorted by field."""

    rows: np.ndarray  # ROW
    values: np.ndarray  # VALUE
    text: np.ndarray  # bytes of paths and strings
    letters: np.ndarray  # the part that each code point plays in a word; empty if all are ASCII


# ---- Their features ----

# Pieces are what a feature is spelled with: see spelling.py.
TOKEN = _record(word="<u8", shape="<u8", piece="<u8", shape_piece="<u8")
FOUND = _record(
    key="<u8",
    amount="<f8",  # how often it occurs; for a number's views, the number
    piece="<u8",
    second_piece="<u8",
)
# The features of one view of one field, whose evidence shares a weight.
GROUP = _record(
    value="<i4",  # the field's first value
    field="<i4",  # its place in `State.fields`, or -1
    view_id="<i4",
    first="<i4",
    stop="<i4",
    known="<i4",  # features seen before
    telling="<i4",  # those of them that some examples lacked
    evidence_at="<i4",
)
MADE = _record(
    first_row="<i8",
    stop_row="<i8",
    groups="<i8",
    found="<i8",
    found_limit="<i8",
    salt="<u8",  # of the field and view in hand
)


class Features(NamedTuple):
    """The features of a run of events. The last four are scratch space for making them."""

    made: np.ndarray  # MADE, one
    group_edges: np.ndarray  # where each event's groups start, and the last one's stop
    groups: np.ndarray  # GROUP
    found: np.ndarray  # FOUND
    bounds: np.ndarray  # two rows: where a string's tokens start, and where they stop
    tokens: np.ndarray  # TOKEN
    seen: np.ndarray  # a hash set of keys
    seen_at: np.ndarray  # the place in `found` of each of them


# ---- One event, while it is worked on ----

PLACE = _record(
    feature="<i4",  # in `State.features`, or -1
    own_cell="<i4",  # its cell for the event's label if scoring came across that, or -1
    first_cell="<i4",
    cell_count="<i4",
)
TALLY = _record(active="<i8", label="<i8")
# The arrays of `State` that grow, and how many more items of each an event may need.
GROWING = ("fields", "names", "features", "cells", "words", "levels")
NEEDS = _record(**dict.fromkeys(GROWING, "<i8"))


class Work(NamedTuple):
    """One event's groups, and scratch space in which nothing outlives the event."""

    groups: np.ndarray
    found: np.ndarray  # all of `Features.found`
    places: np.ndarray  # PLACE, for each of those
    tally: np.ndarray  # TALLY, one
    needs: np.ndarray  # NEEDS, one
    evidence: np.ndarray  # floats: for each group that has any, a padded row for each table
    lanes: np.ndarray  # float rows, named below: by class, or by table and class


LANES = 8
SCORES, PRIORS, BELIEFS, RIVALS, PRODUCTS, SLOPES, SINGLE, SPARE = range(LANES)

# ---- A call's questions and answers ----

NO_LABEL = -1
ANSWERED, WARMING_UP, NO_EVIDENCE = range(3)
ANSWER = _record(confidence="<f8", version="<i8", best="<i4", reason="<i2", classes="<i2")
MAX_SPELLING = 136
MAX_CLUE_NAME = 252  # of a longer path, the end is shown
PRIOR_CLUE, ABSENT_CLUE = VIEWS, VIEWS + 1
CLUE = _record(
    weight="<f8",
    name_size="<u2",
    view_id="u1",
    word_size="u1",
    name=("u1", (MAX_CLUE_NAME,)),
    word=("u1", (MAX_SPELLING,)),
)
NOTHING, PROBABILITIES, JOINT = range(3)


class Job(NamedTuple):
    """What to do with each event, and where its answer goes."""

    labels: np.ndarray  # the class to learn, or NO_LABEL
    weights: np.ndarray  # of each example; below zero unlearns it
    answers: np.ndarray  # ANSWER
    outputs: np.ndarray  # float [row, class]
    clues: np.ndarray  # CLUE [row, strongest first]; may have no columns
    output: int  # NOTHING, PROBABILITIES or JOINT
