"""The quick check may only accept what the full one would pass on unchanged."""

import math

from hypothesis import event, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from ravensport.model.manifest.quick_check import quick_check

VALUES = st.sampled_from(
    ["", "a", "abc", "1", 0, 1, 5, -1, 10**400, 1.0, 2.5, math.inf, math.nan, True, None, [], {}]
)
KEYWORDS = {
    "enum": st.sampled_from([["a", 1], [True], ["abc", ""]]),
    "minimum": st.integers(0, 2),
    "maximum": st.integers(0, 5),
    "minLength": st.integers(0, 2),
    "maxLength": st.integers(0, 2),
    "pattern": st.just("^b"),
}
MEMBERS = st.builds(
    lambda kind, more: {"type": kind, **dict(more)},
    st.sampled_from(["string", "integer", "number", "boolean", "array", ["string", "null"]]),
    st.lists(st.one_of(*(st.tuples(st.just(name), values) for name, values in KEYWORDS.items())), max_size=2),
)


@settings(max_examples=1500)
@given(MEMBERS, VALUES, st.sampled_from([{}, {"required": ["a"]}, {"required": ["b"]}, {"maxProperties": 0}]))
def test_what_it_accepts_is_valid_and_needs_no_mending(member, value, more):
    schema = {"type": "object", "properties": {"a": member}, **more}
    if quick_check(schema)({"a": value}):
        event("accepted")
        Draft202012Validator(schema).validate({"a": value})
        assert not isinstance(value, float) or (member["type"] == "number" and math.isfinite(value))


def test_it_accepts_an_ordinary_call_and_no_stray_argument():
    accepts = quick_check(
        {"type": "object", "properties": {"id": {"type": "string"}, "n": {"type": "integer"}}}
    )
    assert accepts({"id": "x", "n": 3})
    assert not accepts({"id": "x", "other": 3})
