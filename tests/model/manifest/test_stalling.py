"""No schema and no argument holds up other calls."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ravensport.model.exchange.request import CallRefused
from ravensport.model.manifest import time_limit
from ravensport.model.manifest.reader import validate
from ravensport.model.manifest.tools import ManifestTool
from tests.model.manifest.building import FORM, SEND_ARGUMENTS, nested, post, with_argument, with_schema
from tests.support.gateway import one_tool

CATASTROPHIC = r"^(a|a)+\1$"
NEAR_MATCH = "a" * 60 + "!"


def doubling(keyword, last):
    """A schema that takes 2**40 steps."""
    steps = {f"d{n}": {keyword: [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    return with_argument({"$ref": "#/$defs/d0"}, **{"$defs": steps | {"d40": last}})


def compiled(manifest):
    return ManifestTool(validate(json.dumps(manifest))[0].tools[0])


ENDLESS = {
    "pattern": (with_argument({"pattern": CATASTROPHIC}), {"a": NEAR_MATCH}),
    "pattern on 4 MB": (with_argument({"pattern": r"[ab]*[ac]*\d"}), {"a": "a" * 4_000_000}),
    "patternProperties": (with_schema(patternProperties={CATASTROPHIC: {}}), {NEAR_MATCH: 1}),
    "propertyNames": (with_schema(propertyNames={"pattern": CATASTROPHIC}), {NEAR_MATCH: 1}),
    "another draft inside": (
        with_argument({"$schema": "http://json-schema.org/draft-07/schema#", "pattern": CATASTROPHIC}),
        {"a": NEAR_MATCH},
    ),
    "anyOf": (doubling("anyOf", {"maximum": 0}), {"a": 1}),
    "allOf": (doubling("allOf", {}), {"a": 1}),
    "colliding hashes": (
        with_argument({"uniqueItems": True}),
        {"a": [n * (2**61 - 1) for n in range(99_999)]},
    ),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_check_is_stopped_while_other_calls_go_on(monkeypatch, name):
    monkeypatch.setattr(time_limit, "MAX_CHECK_SECONDS", 0.3 if "4 MB" not in name else 1.1)
    manifest, arguments = ENDLESS[name]
    slow_tool, quick_tool = compiled(manifest), compiled(one_tool({"path": "/quick"}))
    quick_tool.plan({})

    async def race():
        slow = asyncio.create_task(time_limit.within_limits(lambda: slow_tool.plan(arguments)))
        quick = asyncio.create_task(time_limit.within_limits(lambda: quick_tool.plan({})))
        assert (await quick).request.path == "/quick"
        assert not slow.done()
        await slow

    with pytest.raises(CallRefused, match="passed the limit"):
        asyncio.run(race())


def test_the_gateway_answers_while_it_checks_a_catastrophic_pattern(gateway, upstream):
    bridge = gateway.bridge(ENDLESS["pattern"][0], upstream.url)
    answered = 0
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(bridge.call, {"a": NEAR_MATCH})
        while not slow.done() and answered < 20:
            answered += not bridge.call({"a": "aa"}).is_error
        assert answered == 20
    assert slow.result().is_error
    assert "passed the limit of 3 s. Send shorter values" in slow.result().text


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "string", "pattern": "^[a-z]+$"}, "a" * 4_000_000),
        ({"uniqueItems": True}, [{"n": n} for n in range(20_000)]),
        ({"contains": {}, "unevaluatedItems": False}, [0] * 10_000),
    ],
    ids=["text", "uniqueItems", "unevaluatedItems"],
)
def test_large_ordinary_arguments_go_through(gateway, upstream, schema, value):
    assert not gateway.bridge(with_argument(schema), upstream.url).call({"a": value}).is_error
    assert upstream.last.json == {"a": value}


@pytest.mark.parametrize(
    ("manifest", "arguments", "says"),
    [
        (one_tool(post(["{a}"] * 5000), {"a": "string"}), {"a": "a" * 1_000_000}, "16,000,000 characters"),
        (
            one_tool(SEND_ARGUMENTS | {"contentType": FORM}),
            {"a" * 50_000: [0] * 50_000},
            "16,000,000 characters",
        ),
        (
            with_argument(
                nested({"items": {"$ref": "#/properties/a"}}, 20, lambda inner: {"allOf": [inner]})
            ),
            {"a": nested([], 90)},
            "nest too deeply",
        ),
    ],
    ids=["repeated value", "repeated name", "recursion"],
)
def test_a_call_that_would_multiply_is_refused(gateway, upstream, manifest, arguments, says):
    result = gateway.bridge(manifest, upstream.url).call(arguments)
    assert result.is_error
    assert says in result.text
