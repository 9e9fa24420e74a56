"""What clients cut, and what a list costs, are measured on what a gateway serves."""

import json

import pytest

from ravensport.model.manifest.model import EXPLORER_INSTRUCTIONS
from ravensport.model.manifest.reader import validate
from ravensport.model.manifest.summary import estimate_tokens, listing_tokens
from tests.model.manifest.building import assert_sole_problem, problems_of


def manifest(tool=None, **fields):
    own = {"name": "t", "description": "Reads.", "request": {"path": "/x"}}
    return {"version": 2, "tools": [own | (tool or {})], **fields}


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@pytest.mark.parametrize(
    ("build", "room", "pointer"),
    [
        (lambda text: manifest({"description": text}), 2048, "/tools/0/description"),
        (lambda text: manifest({"description": None, "request": {"description": text}}), 2048, "/tools/0"),
        (lambda text: manifest(instructions=text), 2048, "/instructions"),
        (
            lambda text: manifest(instructions=text, explorer={"spec": "a"}),
            2048 - len(f"{EXPLORER_INSTRUCTIONS}\n\n"),
            "/instructions",
        ),
    ],
)
def test_text_past_2_kb_is_warned_of(build, room, pointer):
    text = "é" * 500 + "a" * (room - 1000)
    assert problems_of(build(text)) == []
    assert_sole_problem(build(f"{text}a"), "warning", "client-limit", pointer, "2,049")


def test_the_descriptions_of_variants_count():
    schema = {
        "type": "object",
        "properties": {"v": {"type": "string", "enum": ["a", "b"]}},
        "required": ["v"],
    }
    variants = {name: {"description": "x" * 1020} for name in "ab"}
    tool = {"request": None, "inputSchema": schema, "variantBy": "v", "variants": variants}
    assert_sole_problem(manifest(tool), "warning", "client-limit", "/tools/0/description", "variants")


def test_a_schema_is_measured_with_result_fields():
    schema = {"type": "object", "properties": {}, "description": ""}
    schema["description"] = "a" * (5000 - len(compact(schema)))
    assert problems_of(manifest({"inputSchema": schema})) == []
    selectable = manifest({"inputSchema": schema}, response={"selectable": True})
    assert_sole_problem(selectable, "warning", "client-limit", "/tools/0/inputSchema", "5,000")


def test_the_estimate_is_that_of_the_served_list(gateway, upstream):
    written = manifest(response={"selectable": True, "maxChars": 1000})
    served = compact(gateway.bridge(written, upstream.url).rpc("tools/list")["tools"])
    assert ("result_fields" in served, "read_result" in served) == (True, True)
    assert listing_tokens(validate(json.dumps(written))[0]) == estimate_tokens(served)
