import pytest

from ravensport.model.problems import Refused
from tests.specs.convert.drafting import draft
from tests.specs.openapi.building import (
    FORM,
    STRING,
    STRINGS,
    body,
    document,
    getting,
    parameter,
    posting,
    record,
    ref,
)

TOKEN = "ghp_" + "a1" * 18
PETS = document(
    {
        "/pets": {
            "get": {"operationId": "listPets", "tags": ["Pets"]},
            "post": {"operationId": "addPet", "tags": ["Pets"]},
        },
        "/pets/{id}": {"delete": {}},
        "/users": {"get": {"operationId": "listUsers", "tags": ["Users"]}},
    }
)


def many(count, operation):
    return {f"/x{number}": {"post": {"operationId": f"op{number}", **operation}} for number in range(count)}


def test_a_draft_gives_every_result_a_budget():
    manifest = draft(getting()).manifest
    assert (manifest["version"], manifest["response"]) == (2, {"maxChars": 40000})


@pytest.mark.parametrize(
    ("selection", "names"),
    [
        ({}, ["list_pets", "add_pet", "delete_pets_by_id", "list_users"]),
        ({"tags": ("pets",)}, ["list_pets", "add_pet"]),
        ({"paths": ("/pets/*",), "tags": ("Users",)}, ["delete_pets_by_id", "list_users"]),
        ({"operations": ("listUsers", "add_pet", "GET /pets")}, ["list_pets", "add_pet", "list_users"]),
        ({"read_only": True}, ["list_pets", "list_users"]),
        ({"read_only": True, "tags": ("Pets",)}, ["list_pets"]),
    ],
)
def test_selection(selection, names):
    tools = draft(PETS, **selection).tools
    assert list(tools) == names
    assert all(tool.get("readOnly", False) == name.startswith("list") for name, tool in tools.items())


@pytest.mark.parametrize(
    ("spec", "selection", "says"),
    [
        (PETS, {"tags": ("Pet",)}, "Did you mean 'Pets'"),
        (PETS, {"paths": ("pets",)}, "with \\* for any text"),
        (PETS, {"operations": ("listPet",)}, "Did you mean 'listPets'"),
        (PETS, {"operations": ("addPet",), "read_only": True}, "GET or HEAD"),
        (document({}), {}, "none under 'paths'"),
        (document({"/x": {"trace": {}}}), {}, "cannot send the method TRACE"),
    ],
)
def test_an_empty_draft_is_refused_with_the_cause(spec, selection, says):
    with pytest.raises(Refused, match=says):
        draft(spec, **selection)


def test_names_are_distinct_and_do_not_depend_on_the_selection():
    spec = document(many(3000, {"operationId": "same"}))
    names = list(draft(spec).tools)
    assert len(names) == 64
    assert list(draft(spec, paths=("/x7",)).tools) == [names[7]]


@pytest.mark.parametrize(
    ("flawed", "says"),
    [
        ({"parameters": [ref("Gone", "parameters")]}, "points to nothing"),
        ({"parameters": [{"in": "query"}]}, "lacks 'name' or 'in'"),
        ({"requestBody": body(ref("Gone"))}, "points to nothing"),
        ({"requestBody": body(STRINGS, FORM)}, "not an object"),
        ({"servers": [{"url": "https://user:hunter2@uploads.test"}]}, "served from https://uploads.test,"),
        ({"parameters": [parameter(f"a{number}") for number in range(2001)]}, "over 2,000 arguments"),
        ({"parameters": [parameter(f"{number:060}", required=True) for number in range(900)]}, "too large"),
        ({"parameters": [parameter(TOKEN)]}, "a manifest cannot hold it"),
    ],
)
def test_a_flaw_costs_only_its_own_operation(flawed, says):
    drafted = draft(document({"/bad": {"post": flawed}} | many(64, {"description": "word " * 100})))
    assert list(drafted.tools) == [f"op{number}" for number in range(64)]
    assert says in drafted.comment.partition("POST /bad: ")[2]
    assert "Trimmed" not in drafted.comment


def test_past_64_tools_deprecated_ones_go_first_and_the_comment_says_how_to_select():
    drafted = draft(document({"/old": {"get": {"deprecated": True}}} | many(65, {})))
    assert list(drafted.tools) == [f"op{number}" for number in range(64)]
    assert all(text in drafted.comment for text in ("GET /old", "POST /x64", "--tag, --path or --operation"))


def test_past_128_kb_it_trims_before_it_drops():
    fields = {f"f{number}": STRING | {"description": "word " * 40} for number in range(20)}
    operation = {"description": "word " * 300, "requestBody": body(record(a=record(b=record(**fields))))}
    drafted = draft(document(many(64, operation)))
    assert len(drafted.tools) == 64
    assert "Trimmed" in drafted.comment and "Dropped" not in drafted.comment


def test_what_trimming_cannot_fit_is_dropped_and_named():
    names = [f"parameter_{number}" for number in range(200)]
    drafted = draft(document(many(12, {"parameters": [parameter(name, required=True) for name in names]})))
    assert 0 < len(drafted.tools) < 12
    assert all(list(tool["request"]["query"]) == names for tool in drafted.tools.values())
    assert all(f"POST /x{number} " in drafted.comment for number in range(len(drafted.tools), 12))


def test_credential_parameters_are_never_mapped():
    secret = [
        ("Authorization", "header"),
        ("X-API-KEY", "header"),
        ("access_token", "query"),
        ("SIG", "query"),
        ("sid", "cookie"),
    ]
    spec = posting(record(api_key=STRING, access_token=STRING, name=STRING), FORM)
    spec["paths"]["/x"]["parameters"] = [parameter(*found) for found in secret] + [parameter("pageToken")]
    spec["components"]["securitySchemes"] = {"s": {"type": "apiKey", "in": "query", "name": "sig"}}
    drafted = draft(spec)
    assert list(drafted.schema["properties"]) == ["pageToken", "name"]
    assert all(f"'{name}'" in drafted.comment for name, _ in [*secret, ("api_key", "")])


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        (
            {"servers": [{"url": "https://{r}.a.test/v1/", "variables": {"r": {"default": "eu"}}}]},
            'base_url = "https://eu.a.test/v1"',
        ),
        ({"servers": [{"url": "/api"}]}, 'base_url = "https://HOST/api"'),
        ({"servers": [{"url": "https://me:p@ss@a.test"}]}, 'base_url = "https://a.test"'),
        ({"version": "2.0", "host": "a.test", "basePath": "/v2", "schemes": ["http"]}, '"http://a.test/v2"'),
        ({"version": "2.0", "securityDefinitions": {"b": {"type": "basic"}}}, 'kind = "basic"'),
        ({"components": {"securitySchemes": {"o": {"type": "oauth2"}}}}, 'kind = "bearer"'),
        (
            {"components": {"securitySchemes": {"k": {"type": "apiKey", "in": "header", "name": "K"}}}},
            'kind = "header", name = "K"',
        ),
    ],
)
def test_the_comment_gives_the_route(fields, says):
    assert says in draft(getting(**fields)).comment


def test_a_server_below_another_shares_its_route():
    paths = {
        "/up": {"servers": [{"url": "https://a.test/v1/files"}], "get": {}, "put": {}},
        "/x": {"get": {}},
    }
    drafted = draft(document(paths, servers=[{"url": "https://a.test/v1"}]))
    assert [tool["request"]["path"] for tool in drafted.tools.values()] == ["/files/up", "/files/up", "/x"]
    assert 'base_url = "https://a.test/v1"' in drafted.comment


def test_the_comment_names_what_a_tool_cannot_send():
    spec = posting(record(a=STRING), method="head")
    spec["paths"]["/x"]["parameters"] = [parameter("the me", "cookie")]
    comment = draft(spec).comment
    assert "the cookie parameter 'the me'" in comment and "its body" in comment


@pytest.mark.parametrize(
    "text", ['\n{"tools": []} */', "\r}", "\u2028}\x85", "\x1b[2J", "\ud800", f" {TOKEN}"], ids=ascii
)
def test_a_specs_text_stays_text(text):
    operation = {"operationId": "t", "description": text, "parameters": [parameter(f"c{text}", "cookie")]}
    spec = document(
        {"/x": {"get": operation}, f"/{text}": {"trace": {}}},
        info={"title": f"a{text}", "version": text},
        servers=[{"url": f"https://a.test/{text}a"}],
        components={"securitySchemes": {f"s{text}": {"type": "apiKey", "in": "query", "name": f"k{text}"}}},
    )
    drafted = draft(spec)
    assert list(drafted.tools) == ["t"]
    assert all(line.startswith("//") and line.isprintable() for line in drafted.comment.splitlines())
    assert TOKEN not in drafted.text
