"""Postman collections as operations."""

import pytest

from tests.specs.sources.reading import (
    body,
    collection,
    drafted,
    entries,
    made,
    operations,
    parameters,
    problem,
    request,
)


def test_folders_are_tags_and_names_are_tools():
    inner = {
        "name": "Old",
        "item": [request("shop.test/old", "List", description={"content": "All of them."})],
    }
    source = collection({"name": "Orders", "item": [request("shop.test/new", "List"), inner]}, request())
    assert list(drafted(source).tools) == ["orders_list", "old_list", "a_request"]
    assert list(drafted(source, tags=("orders",)).tools) == ["orders_list", "old_list"]
    assert drafted(source, tags=("old",)).tools["old_list"]["description"] == "List\n\nAll of them."
    assert made({"collection": source}) == made(source)


def test_variables_path_variables_and_disabled_entries():
    url = {
        "raw": "out of date",
        "host": ["{{base}}"],
        "path": ["{{version}}", "shops", "{{shop}}", "items", ":id"],
        "variable": [{"key": "id", "value": "7", "description": "The item"}],
        "query": [
            {"key": "limit", "value": "{{limit}}", "description": "(Required) How many"},
            {"key": "all", "value": "<boolean>", "disabled": True},
        ],
    }
    header = [{"key": "X-Debug", "value": "1", "disabled": True}, {"key": "X-Key", "disabled": True}]
    folder = {"name": "F", "variable": entries(limit=5), "item": [request(url, header=header)]}
    variables = entries(base="https://{{host}}/api/", host="shop.test", version="v2", shop="north", limit="x")
    source = collection(folder, variable=variables)
    assert made(source)["servers"] == [{"url": "https://shop.test/api"}]
    found = operations(source)["GET /v2/shops/{shop}/items/{id}"]
    assert found["security"] == []
    assert [
        (one["name"], one["schema"]["type"], one["required"], one.get("description"))
        for one in found["parameters"]
    ] == [
        ("shop", "string", True, 'Example: "north".'),
        ("id", "integer", True, "The item. Example: 7."),
        ("limit", "integer", True, "(Required) How many. Example: 5."),
        ("all", "boolean", False, None),
    ]


@pytest.mark.parametrize(
    ("written", "kind", "types"),
    [
        ({"raw": '{"a": {{n}}, "b": "{{x}}", "c": {{x}}}'}, "application/json", ["integer", "string", None]),
        ({"raw": "{not json", "options": {"raw": {"language": "json"}}}, "application/json", []),
        ({"raw": "<a/>", "options": {"raw": {"language": "xml"}}}, "application/xml", []),
        ({"raw": "words"}, "text/plain", []),
        ({"urlencoded": entries(a="1", b="x")}, "application/x-www-form-urlencoded", ["integer", "string"]),
        ({"formdata": [{"key": "f", "type": "file", "src": "/a"}]}, "multipart/form-data", ["string"]),
        ({"file": {"src": "/a"}}, "application/octet-stream", []),
        (
            {"graphql": {"query": "{ me { id } }", "variables": '{"a": 1}'}},
            "application/json",
            ["string", "object"],
        ),
    ],
)
def test_every_body_mode(written, kind, types):
    written = {"mode": next(iter(written)), **written}
    source = collection(request(method="POST", body=written), variable=entries(n=1))
    found, schema = body(operations(source)["POST /items"])
    assert (found, [one.get("type") for one in schema.get("properties", {}).values()]) == (kind, types)
    assert drafted(source).tools["a_request"]["request"]["bodyMode"]
    disabled = collection(request(method="POST", body=written | {"disabled": True}))
    assert "requestBody" not in operations(disabled)["POST /items"]


def test_graphql_requests_stay_apart():
    queries = {
        name: {"mode": "graphql", "graphql": {"query": f"{{ {name} {{ id }} }}"}} for name in ("me", "us")
    }
    tools = drafted(
        collection(*(request(name=name, method="POST", body=one) for name, one in queries.items()))
    ).tools
    assert [tool["request"]["path"] for tool in tools.values()] == ["/items", "/items"]
    assert "{ us { id } }" in tools["us"]["inputSchema"]["properties"]["query"]["description"]


@pytest.mark.parametrize(
    "settings", [entries(key="k", value="v", **{"in": "query"}), {"key": "k", "in": "query"}]
)
def test_auth_is_inherited_in_both_versions(settings):
    keyed = [request("shop.test/b"), request("shop.test/c", auth={"type": "noauth"})]
    folder = {"name": "F", "auth": {"type": "apikey", "apikey": settings}, "item": keyed}
    source = collection(request("shop.test/a", auth=None), folder, auth={"type": "bearer"})
    assert [one["security"] for one in operations(source).values()] == [
        [{"bearer": []}],
        [{"query_k": []}],
        [],
    ]
    assert 'kind = "query", name = "k"' in drafted(source).comment


def test_the_draft_tells_of_scripts_unknown_addresses_and_requests_left_out():
    event = [{"listen": "prerequest", "script": {"exec": ["sign()"]}}, {"script": {"exec": [""]}}]
    source = collection({"request": "{{base}}/a?b=1"}, request(""), event=event)
    comment = drafted(made(source)).comment
    assert "scripts are not run, and this collection has 1 script" in comment
    assert "https://{base} has a variable with no value" in comment
    assert "/item/1 is left out: it has no URL" in comment
    assert list(parameters(operations(source)["GET /a"])) == ["b"]


def test_a_saved_response_gives_its_structure_alone():
    saved = request() | {"response": [{"code": 200, "body": '[{"name": "Ada"}]'}]}
    content = operations(collection(saved))["GET /items"]["responses"]["200"]["content"]
    assert content["application/json"]["schema"]["items"]["properties"] == {"name": {"type": "string"}}


@pytest.mark.parametrize(
    ("source", "pointer", "says"),
    [
        (collection(), "/item", "it has none"),
        (collection({"item": [request("ws://shop.test")]}), "/item/0/item/0", "neither http nor https"),
        (collection(request(), {"item": 3}), "/item/1/item", "is a list"),
        (collection(request("{{a}}"), variable=entries(a="{{a}}" * 100)), "/item/0", "times as long"),
        ({"_postman_variable_scope": "environment", "values": []}, "", "Export the collection"),
        ({"requests": [], "order": []}, "", "version 2.1"),
    ],
)
def test_a_bad_collection_is_refused_with_its_place(source, pointer, says):
    found = problem(source)
    assert found.pointer == pointer and says in found.message
