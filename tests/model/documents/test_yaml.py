import json

import pytest
import yaml as pyyaml
from hypothesis import given
from hypothesis import strategies as st

from ravensport.model.documents.yaml import MAX_DEPTH, parse
from ravensport.model.problems import Refused

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


@pytest.mark.parametrize(
    "text", ["2022-01-16", "on", "NO", "y", "12:30", "1_000", "007", "1.2.3", "=", "<<", ".inf", "1e999"]
)
def test_what_json_has_no_value_for_stays_as_written(text):
    assert parse(f"a: {text}") == {"a": text}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (
            "[~, null, True, false, -3, +1, 0x1F, 0o17, 1.5, .5, 1e3]",
            [None, None, True, False, -3, 1, 31, 15, 1.5, 0.5, 1e3],
        ),
        ("['1', !!str 2, !!int '3', !custom 4]", ["1", "2", 3, "4"]),
        ("{200: a, true: b, 1.10: c, ~: d}", {"200": "a", "true": "b", "1.10": "c", "~": "d"}),
        (
            "[&a {x: 1, y: 1}, {y: 2, <<: *a}, {<<: [{x: 3}, *a]}]",
            [{"x": 1, "y": 1}, {"y": 2, "x": 1}, {"x": 3, "y": 1}],
        ),
        ("{'<<': 1}", {"<<": 1}),
        ("---\n---\na: 1\n---\nb: [", {"a": 1}),
        ("# Nothing.", None),
    ],
)
def test_values(text, value):
    assert json.dumps(parse(text)) == json.dumps(value)


def chain(link, length, first="x"):
    return f"a0: &a0 {first}\n" + "".join(
        f"a{at + 1}: &a{at + 1} {link.replace('*', f'*a{at}')}\n" for at in range(length)
    )


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (chain("[*, *, *, *]", 30), "too-large"),
        (chain("[*, *, *, *]", 6, "x" * 100_000), "too-large"),
        (chain("[[[*]]]", MAX_DEPTH), "too-deep"),
        ("[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1), "too-deep"),
        ("&a [*a]", "syntax"),
        ("{[a]: b}", "syntax"),
        ("a: \x00", "syntax"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_refusals(text, code):
    with pytest.raises(Refused) as refusal:
        parse(text)
    assert refusal.value.problems[0].code == code


def test_a_syntax_error_has_its_line():
    with pytest.raises(Refused) as refusal:
        parse("a: 1\nb: 2\n  c: 3")
    assert refusal.value.problems[0].line == 3


class Quoting(pyyaml.SafeDumper):
    """PyYAML writes YAML 1.1, and leaves unquoted some text that 1.2 reads as a number."""


Quoting.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"'))


@given(VALUES, st.booleans())
def test_what_another_library_writes_is_read_back(value, is_flow):
    text = pyyaml.dump([value, value], Dumper=Quoting, default_flow_style=is_flow, sort_keys=False)
    assert json.dumps(parse(text)) == json.dumps([value, value])


@given(st.lists(st.sampled_from([*"[]{},\n a1'\"#|", ": ", "- ", "? ", "&a ", "*a ", "<<", "!!int ", "---"])))
def test_any_text_is_json_or_refused(pieces):
    try:
        value = parse("".join(pieces))
    except Refused as refusal:
        assert refusal.problems[0].code == "syntax"
    else:
        assert json.loads(json.dumps(value, allow_nan=False)) == value
