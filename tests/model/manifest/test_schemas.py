import json

import pytest
from jsonschema import Draft202012Validator
from mcp.shared.inbound import find_invalid_x_mcp_header

from ravensport.model.exchange.request import CallRefused
from ravensport.model.manifest.reader import validate
from ravensport.model.manifest.tools import ManifestTool
from tests.model.manifest.building import assert_sole_problem, nested, with_argument, with_schema
from tests.support.gateway import one_tool

SCHEMA = "/tools/0/inputSchema"
DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
CHAIN = {f"d{n}": {"$ref": f"#/$defs/d{n - 1}"} if n else {} for n in range(1000)}


def accepts(manifest, value):
    (tool,) = validate(json.dumps(manifest))[0].tools
    try:
        ManifestTool(tool).plan({"a": value})
    except CallRefused:
        return False
    return True


@pytest.mark.parametrize(
    ("manifest", "code", "where"),
    [
        (one_tool({}, inputSchema=[]), "wrong-type", ""),
        (one_tool({}, inputSchema={}), "bad-schema", "/type"),
        (with_schema(type="array"), "bad-schema", "/type"),
        (with_argument("string"), "bad-schema", "/properties/a"),
        (with_argument({"required": True}), "bad-schema", "/properties/a/required"),
        (with_argument({"exclusiveMinimum": True}), "bad-schema", "/properties/a/exclusiveMinimum"),
        (with_argument({"anyOf": [{}, 1]}), "bad-schema", "/properties/a/anyOf/1"),
        (with_argument({"anyOf": []}), "bad-schema", "/properties/a/anyOf"),
        (with_argument({"items": {"type": "int"}}, **DRAFT_7), "bad-schema", "/properties/a/items/type"),
        (with_schema(**DRAFT_7, **{"$defs": {"x": {"pattern": 5}}}), "bad-schema", "/$defs/x/pattern"),
        *(
            (with_argument({"$ref": target}), "bad-ref", "/properties/a/$ref")
            for target in ("other.json", "file:///x.json", "#/$defs/none", "#/type", "#none", "")
        ),
        (with_argument({"$ref": 5}, **DRAFT_4), "bad-ref", "/properties/a/$ref"),
        (with_argument({"$id": "urn:x", "items": {"$ref": "#"}}), "bad-ref", "/properties/a/$id"),
        (with_argument({"$ref": "#/properties/a"}), "bad-ref", "/properties/a"),
        (with_schema(dependentSchemas={"a": {"$ref": "#"}}), "bad-ref", ""),
        (with_schema(**{"$defs": CHAIN}), "bad-ref", "/$defs/d100"),
        *(
            (with_argument({"pattern": pattern}), "bad-pattern", "/properties/a/pattern")
            for pattern in ("[", "(a{999}){999}", "(?x)a {9} {9}", "(?R)", nested("a", 30, "({}b)+".format))
        ),
    ],
)
def test_refused_schemas(manifest, code, where):
    assert_sole_problem(manifest, "error", code, SCHEMA + where)


@pytest.mark.parametrize(
    ("manifest", "where"),
    [
        (with_schema(anyOf=[{}]), "/anyOf"),
        (with_schema(properties={"a[b]": {}}), "/properties/a[b]"),
        (with_argument({"type": "array"}), "/properties/a"),
        (with_argument({"$ref": "#"}), "/properties/a/$ref"),
        (with_argument({"minimum": 0, "exclusiveMinimum": True}, **DRAFT_4), "/properties/a"),
    ],
)
def test_what_a_client_rejects_is_a_warning(manifest, where):
    assert_sole_problem(manifest, "warning", "client-limit", SCHEMA + where)


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^a$", "a", "a\n"),
        (r"b", "abc", "B"),
        (r"^\d+$", "12", "١٢"),
        (r"^[\w-.]+$", "a-b.c", "a/b"),
        (r"^[.-\w]+$", "a-b.c", "a/b"),
        (r"^[^\w]$", "é", "e"),
        (r"\bcat", "écat", "scat"),
        (r"^\p{L}\u{1F600}$", "é😀", "1😀"),
        (r"^(?<q>['\"]).\k<q>$", "'a'", "'a\""),
        (r"^a{e}$", "a{e}", "b"),
        (r"^[^][[]$", "\n[", "\na"),
        (r"^[a-f]{64}$", "a" * 64, "a" * 63),
    ],
)
def test_patterns_mean_what_they_do_in_ecmascript(pattern, good, bad):
    manifest = with_argument({"type": "string", "pattern": pattern})
    assert (accepts(manifest, good), accepts(manifest, bad)) == (True, False)


@pytest.mark.parametrize(
    ("manifest", "good", "bad"),
    [
        (with_argument({"multipleOf": 0.01}), 19.99, 19.999),
        (with_argument({"$id": "#/properties/a", "maximum": 1}, **DRAFT_7), 1, 2),
        (with_argument({"items": True, "additionalItems": False, "maxItems": 1}, **DRAFT_7), [1], [1, 2]),
        (with_argument({"$ref": "#/$defs/a~1b%20c"}, **{"$defs": {"a/b c": {"maximum": 1}}}), 1, 2),
        (with_argument({"$ref": "#x"}, **{"$defs": {"x": {"$anchor": "x", "maximum": 1}}}), 1, 2),
        (with_argument({"maximum": 1}, **{"$schema": "http://[", "$id": "http://["}), 1, 2),
        (with_argument(False), None, 1),
    ],
)
def test_unusual_but_valid_schemas_are_enforced(manifest, good, bad):
    assert (accepts(manifest, good), accepts(manifest, bad)) == (True, False)


X, Y = ({"properties": {name: {"const": 1}}, "required": [name]} for name in "xy")
CLOSED = {"unevaluatedProperties": False, "unevaluatedItems": False}
SAMPLES = [{}, {"x": 1}, {"y": 1}, {"x": 1, "y": 1}, {"x": 1, "y": 2}, {"x": 2, "y": 1}, {"z": 1}, [], [1]]
SAMPLES += [[1, 2], [2, 1], [1, 1.0], [1, True], [[1], [1]], [{"x": 1, "y": 2}, {"y": 2, "x": 1}], 1]


@pytest.mark.parametrize(
    "schema",
    [
        {"uniqueItems": True},
        {"anyOf": [X, Y]},
        {"oneOf": [X, Y]},
        {"patternProperties": {"^[xy]": {"const": 1}}, "additionalProperties": False},
        CLOSED | {"patternProperties": {"^x": {}}},
        CLOSED | {"anyOf": [X, Y]},
        CLOSED | {"allOf": [X, {"prefixItems": [{}]}]},
        CLOSED | {"allOf": [{"additionalProperties": {}, "items": {}}]},
        CLOSED | {"if": X, "then": Y, "else": {"properties": {"z": {}}}},
        CLOSED | X | {"dependentSchemas": {"x": Y}},
        {"contains": {"const": 1}, "unevaluatedItems": {"const": 2}, "unevaluatedProperties": {"const": 1}},
    ],
)
def test_the_bounded_keywords_agree_with_jsonschema(schema):
    expected = [Draft202012Validator(schema).is_valid(value) for value in SAMPLES]
    assert [accepts(with_argument(schema), value) for value in SAMPLES] == expected


@pytest.mark.parametrize(
    ("member", "reason"),
    [
        ({"type": "string", "x-mcp-header": "Zone"}, None),
        ({"type": "object", "properties": {"c": {"type": "integer", "x-mcp-header": "C"}}}, None),
        ({"type": "string", "x-mcp-header": "REGION"}, "another property"),
        ({"type": "string", "x-mcp-header": "a b"}, "no valid header name"),
        ({"type": "number", "x-mcp-header": "B"}, "type is not"),
        ({"type": "array", "items": {"type": "string", "x-mcp-header": "B"}}, "other than a plain property"),
    ],
)
def test_an_x_mcp_header_that_clients_refuse_is_reported(member, reason):
    members = {"a": {"type": "string", "x-mcp-header": "Region"}, "b": member}
    manifest = one_tool({"method": "POST", "bodyMode": "arguments"}, members)
    found = [problem.message for problem in validate(json.dumps(manifest))[1]]
    assert [reason in message for message in found] == ([True] if reason else [])
    assert bool(find_invalid_x_mcp_header(manifest["tools"][0]["inputSchema"])) == bool(reason)
