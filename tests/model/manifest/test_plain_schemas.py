import pytest
from jsonschema import Draft202012Validator

from ravensport.model.manifest.rules.schema import check_schema
from ravensport.model.problems import Report

META = Draft202012Validator(Draft202012Validator.META_SCHEMA)
KEYWORDS = (
    "title description format pattern default const enum examples minimum maximum minLength maxLength"
    " minItems maxItems items additionalProperties allOf anyOf oneOf properties required type"
)
VALUES = [None, True, 0, -1, 2.0, 1.5, "", "string", [], [1], ["a"], ["a", "a"], [[]], [{}], [{}, 1], {}]
VALUES += [{"a": 1}, {"a": {}}, {"type": 1}, [{"type": 1}], {"a": {"type": 1}}]


@pytest.mark.parametrize("keyword", KEYWORDS.split())
def test_the_common_keywords_are_judged_as_the_draft_judges_them(keyword):
    for value in VALUES:
        schema = {"type": "object", "properties": {"a": {keyword: value}}}
        assert (check_schema(schema, (), Report()) is not None) == META.is_valid(schema), value
