"""What a model sends, and what the upstream then receives."""

import json

import pytest

from tests.model.manifest.building import SEND_ARGUMENTS, nested, post, with_argument, with_schema
from tests.support.gateway import LEGACY, MODERN, one_tool

INTEGERS = {"type": "array", "items": {"type": "integer"}}


@pytest.mark.parametrize(
    ("schema", "arguments", "query", "body"),
    [
        ("string", {"a": None}, "", "{}"),
        ({"type": ["string", "null"]}, {"a": None}, "", '{"a":null}'),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, {"a": None}, "", '{"a":null}'),
        ("integer", {"a": 0}, "?a=0", '{"a":0}'),
        ("boolean", {"a": False}, "?a=false", '{"a":false}'),
        ("string", {"a": ""}, "?a=", '{"a":""}'),
        ({"type": "integer", "default": 7}, {}, "", "{}"),
        ("integer", {"a": "5"}, "?a=5", '{"a":5}'),
        ("boolean", {"a": "true"}, "?a=true", '{"a":true}'),
        ({"enum": [1, 5]}, {"a": "5"}, "?a=5", '{"a":5}'),
        ({"type": ["string", "integer"]}, {"a": "5"}, "?a=5", '{"a":"5"}'),
        ("string", {"a": 5}, "?a=5", '{"a":"5"}'),
        ("integer", {"a": 5.0}, "?a=5", '{"a":5}'),
        ("number", {"a": 1e-7}, "?a=0.0000001", '{"a":1e-07}'),
        ("string", {"a": "x", "stray": None}, "?a=x", '{"a":"x"}'),
    ],
)
def test_scalars(gateway, upstream, schema, arguments, query, body):
    manifest = one_tool(post({"a": "{a}"}, query={"a": "{a}"}), {"a": schema})
    assert not gateway.bridge(manifest, upstream.url).call(arguments).is_error
    assert (upstream.last.target, upstream.last.body.decode()) == (f"/{query}", body)


@pytest.mark.parametrize("era", [MODERN, LEGACY])
def test_long_integers_keep_their_digits(gateway, upstream, era):
    request = post({"a": "{a}", "b": "{b}"}, path="/{a}", query={"b": "{b}"})
    bridge = gateway.bridge(one_tool(request, {"a": "integer", "b": "string"}), upstream.url)
    for number in (9007199254740993, 10**29 + 1):
        for given in (number, str(number)):
            upstream.answer(f'{{"id":{number}}}')
            assert bridge.call({"a": given, "b": given}, era=era).text == f'{{"id":{number}}}'
            assert upstream.last.target == f"/{number}?b={number}"
            assert upstream.last.json == {"a": number, "b": str(number)}


@pytest.mark.parametrize(
    ("manifest", "arguments", "body"),
    [
        (with_argument(INTEGERS), {"a": "[1,2]"}, {"a": [1, 2]}),
        (with_argument(INTEGERS), {"a": ["1", 2.0]}, {"a": [1, 2]}),
        (with_argument({"type": "object"}), {"a": '{"b": "1"}'}, {"a": {"b": "1"}}),
        (with_argument({"properties": {"b": INTEGERS}}), {"a": {"b": None}}, {"a": {}}),
        (with_argument({}, additionalProperties=True), {"b": 1}, {"b": 1}),
        (with_argument({}, additionalProperties={"type": "integer"}), {"b": "1"}, {"b": 1}),
        (with_argument({}, patternProperties={"^x_": {}}), {"x_b": 1}, {"x_b": 1}),
        (with_schema(allOf=[{"properties": {"a": INTEGERS}}]), {"a": "[1]"}, {"a": [1]}),
        (with_argument({}), {"a": nested(1, 99)}, {"a": nested(1, 99)}),
        (one_tool(SEND_ARGUMENTS), {"b": [1], "c": None}, {"b": [1]}),
        (one_tool(post({"fixed": 1})), {"b": 1}, {"fixed": 1}),
    ],
)
def test_structures_and_strays(gateway, upstream, manifest, arguments, body):
    assert not gateway.bridge(manifest, upstream.url).call(arguments).is_error
    assert json.dumps(upstream.last.json) == json.dumps(body)


@pytest.mark.parametrize(
    ("manifest", "arguments", "says"),
    [
        (with_argument({"type": "string"}, required=["a"]), {}, "'a' is required, of type string"),
        (with_argument({"enum": ["x"]}, required=["a"]), {"a": None}, """'a' is required: one of ["x"]"""),
        (with_argument({"enum": ["x", "y"]}), {"a": "z"}, """'a' must be one of ["x","y"]"""),
        (with_argument({"type": "integer", "maximum": 3}), {"a": "5"}, "'a' must be at most 3"),
        (with_argument({"type": "integer"}), {"a": '"5"'}, "'a' must be of type integer, not string"),
        (with_argument({"type": "integer"}), {"a": 5.5}, "'a' must be of type integer"),
        (with_argument({"type": "integer"}), {"a": True}, "'a' must be of type integer"),
        (with_argument({"type": "number"}), {"a": "NaN"}, "'a' must be of type number"),
        (with_argument({"type": "number"}), {"a": "1e999"}, "too large"),
        (with_argument(INTEGERS), {"a": [1, "x"]}, "'a[1]' must be of type integer"),
        (with_argument(False), {"a": 1}, "'a' cannot be given"),
        (with_argument({}), {"b": 1}, "no argument 'b'. The arguments are 'a'."),
        (with_schema(properties={"pageSize": {}}), {"page_size": 1}, "Did you mean 'pageSize'?"),
        (with_argument({}, patternProperties={"^x_": {}}), {"y_b": 1}, "no argument 'y_b'"),
        (with_argument({}), {"a": nested(1, 100)}, "limit of 100"),
        (with_argument({"type": "array"}), {"a": json.dumps(nested(1, 100))}, "limit of 100"),
    ],
)
def test_a_refusal_says_what_to_send_and_sends_nothing(gateway, upstream, manifest, arguments, says):
    result = gateway.bridge(manifest, upstream.url).call(arguments)
    assert result.is_error
    assert says in result.text
    assert upstream.requests == []


def test_an_unknown_tool_is_a_protocol_error(gateway, upstream):
    response = gateway.bridge(one_tool({}), upstream.url).post("tools/call", {"name": "other"})
    assert response.json()["error"]["code"] == -32602


def test_half_a_surrogate_pair_is_refused(gateway, upstream):
    bridge = gateway.bridge(one_tool({"query": {"a": "{a}"}}, {"a": "string"}), upstream.url)
    sent = bridge.post("tools/call", {"name": "t", "arguments": {"a": "______"}}).request
    response = gateway.http.post(
        bridge.url, headers=sent.headers, content=sent.content.replace(b"______", rb"\ud800")
    )
    assert response.status_code == 400 or "surrogate" in response.text
    assert len(upstream.requests) == 1
