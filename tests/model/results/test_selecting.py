"""What a model gets from a tool with `response` limits."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ravensport.model.documents.exact_json import compact, parse, write
from ravensport.model.results.selecting import select
from tests.support.gateway import one_tool

MB = 1024 * 1024
SECRET = "s3cret/value-0123456789"
ROWS = [{"id": 1, "o": {"a": 1, "b": 2}}, {"id": 2, "o": None}]


@pytest.fixture
def get(gateway, upstream):
    def get(body, status=200, headers=None, **limits):
        upstream.answer(body if isinstance(body, str | bytes) else json.dumps(body), status, headers)
        credentials = [{"kind": "bearer", "secret": SECRET}]
        return gateway.bridge(
            one_tool({}, version=2, response=limits), upstream.url, credentials=credentials
        ).call()

    return get


@pytest.mark.parametrize(
    ("body", "fields", "kept"),
    [
        (ROWS, ["id"], [{"id": 1}, {"id": 2}]),
        (ROWS, ["[].o.a"], [{"o": {"a": 1}}, {"o": None}]),
        ({"items": ROWS, "n": 2}, ["items[].id", "n"], {"items": [{"id": 1}, {"id": 2}], "n": 2}),
        ({"items": ROWS}, ["items.id"], {"items": [{"id": 1}, {"id": 2}]}),
        (ROWS[0], ["o.a", "o"], {"o": {"a": 1, "b": 2}}),
        ({"@odata.next": 1, "@odata": 2}, ["@odata.next"], {"@odata.next": 1}),
        ([{"a": 1}, {"b": 2}, "plain"], ["a"], [{"a": 1}, {}, "plain"]),
        ({"items": [], "o": None}, ["items[].id", "o.a"], {"items": [], "o": None}),
    ],
)
def test_fields(get, body, fields, kept):
    result = get(body, fields=fields)
    assert (json.loads(result.text), result.notes) == (kept, "")


@pytest.mark.parametrize(
    ("body", "fields", "unmatched", "has"),
    [
        (ROWS, ["id", "idd"], "idd", "'id', 'o'"),
        (ROWS, ["o.c"], "o.c", "'o.a', 'o.b'"),
        (ROWS, ["o", "o.c"], "o.c", "'o.a', 'o.b'"),
        ([{"l": []}, {"l": [{"a": 1}]}], ["l[].c"], "l[].c", "'l.a'"),
        ({"tags": ["a"]}, ["tags.name"], "tags.name", "'tags'"),
        (5, ["a"], "a", "none"),
    ],
)
def test_a_path_that_matches_nothing_is_reported(get, body, fields, unmatched, has):
    assert get(body, fields=fields).notes == f"Nothing in the answer matches '{unmatched}'. It has {has}."


def test_max_items_cuts_every_list_and_tells_its_length(get):
    result = get([{"l": [1, 2, 3]}, {"l": [1, 2, 3, 4]}, {"l": []}], maxItems=2)
    assert (result.text, result.notes) == (
        '[{"l":[1,2]},{"l":[1,2]}]',
        "Lists were cut: [] had 3, [].l had 4.",
    )


def test_numbers_keep_their_digits(get):
    numbers = f"[9007199254740993,1.10,1E5,1e400,-0,-0.0,0.1234567890123456789012,1e-07,2.5,{'9' * 5000}]"
    assert get(f'{{"n": {numbers}, "x": 1}}', fields=["n"]).text == f'{{"n":{numbers}}}'


def test_what_json_cannot_say_stays_valid(get):
    assert get(r'[NaN, -Infinity, "\ud800"]', maxItems=9).text == r'["NaN","-Infinity","\ud800"]'


@pytest.mark.parametrize("body", ["<p>words</p>", '{"a": 1', "[" * 5000 + "]" * 5000], ids=len)
def test_what_cannot_be_read_comes_as_it_is(get, body):
    result = get(body, fields=["a"])
    assert (result.text, result.notes) == (body, "The answer is not JSON, so it was not narrowed.")


def test_an_error_keeps_its_reason(get):
    result = get({"errors": ["one", "two"]}, 422, fields=["id"], maxItems=1)
    assert result.is_error
    assert result.text.endswith('{"errors":["one","two"]}')


@pytest.mark.parametrize(
    ("size", "fields", "length", "says"),
    [
        (2 * MB, ["id"], 8, ""),
        (2 * MB, ["pad"], MB, "limit of 1 MB"),
        (16 * MB, ["id"], MB, "limit of 16 MB"),
    ],
)
def test_a_large_answer_is_narrowed_before_it_is_cut(get, size, fields, length, says):
    result = get({"pad": "x" * size, "id": 1}, fields=fields)
    assert (len(result.text), says in result.notes, bool(result.notes)) == (length, True, bool(says))


def escaped(text):
    return "".join(f"\\u{ord(char):04x}" for char in text)


@pytest.mark.parametrize(
    "spelling",
    [SECRET, escaped(SECRET), escaped(SECRET.replace("/", "%2F")), escaped(escaped(SECRET))],
    ids=len,
)
@pytest.mark.parametrize(
    "limits", [{"fields": ["a", "none"]}, {"maxItems": 1}, {"maxChars": 30}], ids=lambda limits: min(limits)
)
def test_the_secret_is_redacted_after_narrowing(get, spelling, limits):
    result = get(f'{{"a": "{spelling}", "{spelling}": [1, 2]}}', **limits)
    assert "[redacted]" in result.text
    assert "[redacted]" in result.notes
    assert not re.search("s3cret|u0073", result.text + result.notes)


KEYS = st.sampled_from(["a", "b", "a.b", "", "[]", '"'])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner),
    max_leaves=12,
)


def is_within(part, whole):
    if isinstance(part, dict):
        return all(is_within(item, whole[key]) for key, item in part.items())
    if isinstance(part, list):
        return all(is_within(item, whole[index]) for index, item in enumerate(part))
    return part == whole


@given(
    JSON,
    st.lists(st.lists(KEYS, max_size=3).map(".".join), max_size=3),
    st.none() | st.integers(1, 3),
)
def test_selected_json_is_valid_and_makes_nothing_up(value, fields, max_items):
    selected = select(parse(json.dumps(value)), (tuple(fields),), max_items, str)
    assert is_within(json.loads(write(selected.value)), value)
    assert json.loads(compact(json.dumps(value, indent=1))) == value


@given(st.from_regex(r"-?(0|[1-9][0-9]{0,25})(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,3})?", fullmatch=True))
def test_any_number_is_written_as_it_came(number):
    assert write(parse(f"[{number}]")) == f"[{number}]"


def test_max_items_never_leads_to_the_next_page_past_what_it_cut(get):
    headers = {"Link": '<https://api.example/?page=2>; rel="next"', "X-Total-Count": 90}
    result = get([1, 2, 3], headers=headers, maxItems=2)
    assert "page=2" not in result.notes
    assert "X-Total-Count: 90" in result.notes
    assert "page=2" in get([1, 2, 3], headers=headers, maxItems=3).notes
