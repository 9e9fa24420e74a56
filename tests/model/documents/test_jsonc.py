import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ravensport.model.documents import jsonc
from ravensport.model.problems import Refused

TEXTS = st.text() | st.lists(st.sampled_from(["//", "/*", "*/", ",]", ",}", '"', "\\", "\n"])).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=12,
)
GAPS = ["", " ", "\t", "\n", "\r\n", '// "a", ]\n', "/**/", '/* "\n,} // */', "/*/ */", "// /*\r\n"]


def write_loosely(value, random):
    """The value as text with comments and trailing commas, and the line of each location."""
    pieces, lines = [], {}

    def put(token, at=None):
        pieces.append(random.choice(GAPS))
        if at is not None:
            lines.setdefault(at, "".join(pieces).count("\n") + 1)
        pieces.append(token)

    def write(value, at):
        if not isinstance(value, dict | list):
            put(json.dumps(value, ensure_ascii=random.random() < 0.5), at)
            return
        is_object = isinstance(value, dict)
        put("{" if is_object else "[", at)
        for number, step in enumerate(value if is_object else range(len(value)), start=1):
            if is_object:
                put(json.dumps(step), (*at, step))
                put(":")
            write(value[step], (*at, step))
            put("," if number < len(value) or random.random() < 0.5 else "")
        put("}" if is_object else "]")

    write(value, ())
    return "".join(pieces) + random.choice([*GAPS, "// the end"]), lines


@given(VALUES, st.randoms(use_true_random=False))
def test_comments_and_trailing_commas_change_neither_values_nor_lines(value, random):
    text, lines = write_loosely(value, random)
    read, outline = jsonc.parse_with_outline(text)
    assert json.dumps(read) == json.dumps(value)
    assert (outline.lines, outline.duplicates) == (lines, [])


@given(st.lists(st.sampled_from([*'[]{},:"\\/*\n 1', '"a"', "NaN", "-Infinity", "1e999"])).map("".join))
def test_any_text_is_read_or_refused_at_one_of_its_lines(text):
    try:
        value, _ = jsonc.parse_with_outline(text)
    except Refused as refusal:
        assert 1 <= refusal.problems[0].line <= text.count("\n") + 1
    else:
        with suppress(json.JSONDecodeError):
            assert value == json.loads(text)


@pytest.mark.parametrize(
    ("text", "code", "line", "says"),
    [
        ("// nothing", "syntax", 1, "empty"),
        ("[\n,]", "syntax", 2, "column 1"),
        ("```json\n{}\n```", "syntax", 1, "Markdown fence"),
        ("[1,\n,]", "syntax", 2, "not valid JSON"),
        ("[1\n2]", "syntax", 2, "','"),
        ("[1/**/2]", "syntax", 1, "column 7"),
        ("{}\n/* open", "syntax", 2, "never ends"),
        ("{}\n/*/", "syntax", 2, "never ends"),
        ('["NaN",\nNaN]', "syntax", 2, "NaN"),
        ("[\n1e999]", "syntax", 2, "1e999"),
        pytest.param("[\n" + "9" * 5000 + "]", "syntax", 2, "Quote it", id="digits"),
        ('[\n"\\ud800"]', "syntax", 2, "surrogate"),
        pytest.param("[\n" * 101 + "]" * 101, "too-deep", 101, "100", id="deep"),
        pytest.param("[" * 50_000 + "]" * 50_000, "too-deep", 1, "100", id="very deep"),
    ],
)
def test_refusals(text, code, line, says):
    with pytest.raises(Refused) as refusal:
        jsonc.parse_with_outline(text)
    (problem,) = refusal.value.problems
    assert (problem.code, problem.line) == (code, line)
    assert says in problem.message


def test_nesting_at_the_limit_is_read():
    text = "[" * 100 + "]" * 100
    assert jsonc.parse_with_outline(text)[0] == json.loads(text)


def test_each_repeated_key_is_found_once():
    _, outline = jsonc.parse_with_outline('{"a": {"b": 1,\n"b": 2},\n"\\u0061": {"b": 3}}')
    assert outline.duplicates == [(("a", "b"), 2), (("a",), 3)]
