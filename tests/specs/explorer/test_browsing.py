"""The tools that only read the spec, and the list of tools."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from ravensport.model.manifest.summary import estimate_tokens

CALL = "endpoint path_params query headers cookies as credentials fields max_items"
ARGUMENTS = {
    "api_spec_info": "refresh",
    "api_search": "query scope method group include_admin has_body limit",
    "api_endpoint": "endpoint depth mode",
    "api_schema": "name path depth mode",
    "api_types": "endpoint include name_prefix docs",
    "api_get": f"{CALL} body",
    "api_request": f"{CALL} method body reason confirm_danger",
    "api_credentials": "set clear",
    "api_call_log": "limit",
    "recipe": "name",
    "read_result": "result_id query search offset",
}


def keys_in(text):
    return [" ".join(line.split()[:2]) for line in text.splitlines()[1:]]


def test_the_tools_are_portable_and_cheap_to_list(shop):
    tools = shop.tools
    assert {name: " ".join(tool["inputSchema"]["properties"]) for name, tool in tools.items()} == ARGUMENTS
    for tool in tools.values():
        schema = tool["inputSchema"]
        Draft202012Validator.check_schema(schema)
        assert schema["type"] == "object"
        assert not re.search(r'"(\$ref|oneOf|anyOf|allOf|not)"|"type": \[', json.dumps(schema))
        assert all(
            "items" in found for found in schema["properties"].values() if found.get("type") == "array"
        )
    changing = [name for name, tool in tools.items() if not tool["annotations"]["readOnlyHint"]]
    assert changing == ["api_request", "api_credentials"]
    assert estimate_tokens(json.dumps(list(tools.values()), separators=(",", ":"))) < 2000


def test_spec_info_describes_the_api(shop, api):
    info = shop.json("api_spec_info", refresh=True)
    assert (info["title"], info["version"], info["baseUrl"]) == ("Shop", "1.0", f"{api.url}/v1")
    assert info["counts"] == {"endpoints": 16, "schemas": 2, "unreadable": 0}
    assert (info["groups"]["pets"], info["groups"]["admin/cache"], info["tags"]) == (5, 1, {"animals": 1})
    assert info["schemes"]["ApiKeyAuth"] == {"type": "header X-Api-Key", "credential": shop.permanent_source}
    assert info["schemes"]["bearer"]["credential"] == "none"


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("list pets", "GET /pets — List pets (query: limit?, tag?, ids?, filter?; header: X-Trace?)"),
        ("createPet", "POST /pets — Create a pet (body)"),
        ("remove pet", "DELETE /pets/{id} — Delete a pet (destructive)"),
        ("GET /me", "GET /me [bearer|ApiKeyAuth]"),
        ("spends money", "POST /orders — Place an order (destructive)"),
    ],
)
def test_a_search_line_has_auth_flags_and_parameters(shop, query, line):
    assert shop.text("api_search", query=query).splitlines()[1] == line


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [
        ({"limit": 2}, ["GET /pets", "POST /pets"]),
        ({"method": "delete"}, ["DELETE /pets/{id}"]),
        ({"group": "Admin"}, ["POST /admin/cache/Purge"]),
        ({"group": "animals"}, ["GET /pets"]),
        ({"group": "pets", "has_body": True}, ["POST /pets", "PUT /pets/{id}/photo"]),
        ({"query": "pet", "method": "POST", "has_body": False}, []),
        ({"query": "cache"}, ["POST /admin/cache/Purge"]),
        ({"query": "cache", "include_admin": False}, []),
    ],
)
def test_filters_narrow_a_search(shop, arguments, keys):
    assert keys_in(shop.text("api_search", **arguments)) == keys


@pytest.mark.parametrize(
    ("tool", "arguments", "shown", "hidden"),
    [
        ("api_search", {}, "10 of 16 · pets 5", "/me"),
        ("api_search", {"query": "zzzz"}, "Nothing matches", "GET"),
        ("api_search", {"query": "address", "scope": "schemas"}, "Owner (address)", "GET"),
        ("api_endpoint", {"endpoint": "GET /pets"}, "limit", "shop.invalid"),
        ("api_endpoint", {"endpoint": "createPet", "depth": 6}, "postcode", "destructive"),
        ("api_endpoint", {"endpoint": "createPet", "depth": 1}, "owner", "postcode"),
        ("api_endpoint", {"endpoint": "getPet", "mode": "json"}, '"properties"', "destructive"),
        ("api_endpoint", {"endpoint": "POST /orders"}, "it spends money", "only reads"),
        ("api_endpoint", {"endpoint": "getMe"}, "bearer (no credential) or ApiKeyAuth (", "permanent/key"),
        ("api_schema", {"name": "Owner"}, "POST /pets", "/login"),
        ("api_schema", {"name": "Pet", "path": "owner.address"}, "postcode", "for sale"),
        ("api_schema", {"name": "Pet", "depth": 1, "mode": "json"}, '"properties"', "postcode"),
        ("api_types", {"endpoint": "getPet", "name_prefix": "Shop"}, "ShopOwner", "limit"),
        ("api_types", {"endpoint": "getPet", "docs": False}, "postcode", "for sale"),
        ("api_types", {"endpoint": "listPets", "include": ["params"]}, "limit", "postcode"),
        ("recipe", {}, "adopt — Adopt a pet", "listPets"),
        ("recipe", {"name": "Adopt.md"}, "Call listPets first.", "—"),
    ],
)
def test_each_argument_has_its_effect(shop, tool, arguments, shown, hidden):
    text = shop.text(tool, **arguments)
    assert shown in text
    assert hidden not in text


@pytest.mark.parametrize(
    ("tool", "arguments", "hint"),
    [
        ("api_search", {"limit": 51}, "50"),
        ("api_search", {"group": "pest"}, "pets"),
        ("api_search", {"qeury": "pets"}, "query"),
        ("api_endpoint", {"endpoint": "getPet", "depth": 7}, "6"),
        ("api_endpoint", {"endpoint": "GET /pest"}, "GET /pets"),
        ("api_endpoint", {"endpoint": "/pets"}, "could be"),
        ("api_endpoint", {}, "endpoint"),
        ("api_schema", {"name": "Ownr"}, "Owner"),
        ("api_types", {"endpoint": "lstPets"}, "GET /pets"),
        ("recipe", {"name": "../danger.json"}, "adopt"),
    ],
)
def test_a_mistake_is_refused_with_a_hint(shop, tool, arguments, hint):
    assert hint in shop.refusal(tool, **arguments)
