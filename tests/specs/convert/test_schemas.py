import pytest

from tests.specs.convert.drafting import draft
from tests.specs.openapi.building import INTEGER, STRING, body, document, posting, record, ref


def written(schema, **schemas):
    return draft(posting(record(a=schema), schemas=schemas)).schema["properties"]["a"]


@pytest.mark.parametrize(
    ("schema", "portable"),
    [
        (INTEGER | {"maximum": 5, "exclusiveMaximum": True}, INTEGER | {"exclusiveMaximum": 5}),
        (INTEGER | {"minimum": 5, "exclusiveMinimum": False}, INTEGER | {"minimum": 5}),
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"type": "file"}, STRING),
        ({"type": ["string", "integer"]}, {"anyOf": [STRING, INTEGER]}),
        ({"const": "a"}, STRING | {"enum": ["a"]}),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, STRING | {"enum": ["a", "b"]}),
        (INTEGER | {"enum": ["01", 10]}, INTEGER | {"enum": [1, 10]}),
        (STRING | {"enum": [1, True]}, STRING | {"enum": ["1", "true"]}),
        ({"allOf": [INTEGER | {"minimum": 1}, {"minimum": 3}]}, INTEGER | {"minimum": 3}),
        (STRING | {"pattern": "("}, STRING),
        (STRING | {"default": 5, "x-internal": True}, STRING),
        (ref("Missing"), {}),
    ],
)
def test_a_schema_is_written_in_the_portable_profile(schema, portable):
    assert written(schema) == portable


@pytest.mark.parametrize("order", [("Pet", "Cat", "Dog"), ("Cat", "Dog", "Pet"), ("Dog", "Pet", "Cat")])
@pytest.mark.parametrize("subtypes", [("Cat", "Dog"), ("Cat",)])
def test_a_subtype_keeps_the_fields_of_a_base_that_lists_it(order, subtypes):
    schemas = {
        "Pet": record("name", name=STRING) | {"oneOf": list(map(ref, subtypes))},
        "Cat": {"allOf": [ref("Pet"), record(meow=STRING)]},
        "Dog": {"allOf": [ref("Pet"), record(bark=STRING)]},
    }
    paths = {f"/{name}": {"post": {"operationId": name, "requestBody": body(ref(name))}} for name in order}
    tools = draft(document(paths, components={"schemas": schemas})).tools
    for name, sound in zip(subtypes, ("meow", "bark"), strict=False):
        assert tools[name.lower()]["inputSchema"] == record("name", name=STRING, **{sound: STRING})
    assert "meow" in str(tools["pet"]["inputSchema"])


@pytest.mark.parametrize(
    "link",
    [
        lambda inner: {"allOf": [inner, dict(inner)]},
        lambda inner: {"oneOf": [inner, dict(inner), dict(inner)]},
        lambda inner: record(**dict.fromkeys("abcdefgh", inner)),
        lambda inner: {"type": ["array", "object", "null"], "items": inner, "additionalProperties": inner},
        lambda inner: {
            "nullable": True,
            "oneOf": [STRING, {"type": ["object", "integer"], "properties": {"a": inner}}],
        },
    ],
)
def test_schemas_that_multiply_at_every_level_still_convert(link):
    schemas = {f"s{level}": link(ref(f"s{level + 1}")) for level in range(25)} | {"s25": {"enum": ["a", "b"]}}
    assert written(ref("s0"), **schemas)


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ({"oneOf": [{"required": ["a"]}, {"required": ["b", "c"]}]}, "Also give a, or b + c."),
        ({"minProperties": 1}, "Give at least one field of the body."),
    ],
)
def test_a_rule_that_a_plain_root_cannot_hold_is_told_in_words(rule, says):
    assert (
        draft(posting(record(a=STRING, b=STRING, c=STRING) | rule)).tools["t"]["description"].endswith(says)
    )


def test_a_huge_enum_accepts_any_value_of_its_type():
    assert written(STRING | {"enum": list(map(str, range(50_000)))}) == STRING


def test_a_body_with_too_many_fields_for_arguments_is_one_argument():
    wide = {"allOf": [record(**{f"p{number}": STRING}) for number in range(5000)]}
    assert draft(posting(wide)).schema["properties"]["body"]["type"] == "object"
