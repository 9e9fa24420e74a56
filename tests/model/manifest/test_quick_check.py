"""The quick check may only accept what the full one would pass on unchanged."""

import math

from hypothesis import given, settings
from hypothesis import strategies as st

from ravensport.model.manifest.arguments import ArgumentChecker
from ravensport.model.manifest.schemas import InputSchema, quick_check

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


@settings(max_examples=600)
@given(MEMBERS, VALUES, st.sampled_from([{}, {"required": ["a"]}, {"required": ["b"]}, {"maxProperties": 0}]))
def test_what_it_accepts_the_full_check_passes_on_unchanged(member, value, more):
    schema = InputSchema({"type": "object", "properties": {"a": member}, **more})
    if quick_check(schema)({"a": value}):
        checked = ArgumentChecker(schema).check_in_full({"a": value}, keeps_strays=False)
        assert repr(checked) == repr({"a": value})


def test_it_accepts_an_ordinary_call_and_no_stray_argument():
    members = {"id": {"type": "string"}, "n": {"type": "integer"}}
    accepts = quick_check(InputSchema({"type": "object", "properties": members}))
    assert accepts({"id": "x", "n": 3})
    assert not accepts({"id": "x", "other": 3})
