import json

import pytest

from ravensport.model.exchange.request import CallRefused
from ravensport.specs.explorer.views.endpoint import render_endpoint
from ravensport.specs.explorer.views.schema import render_schema
from ravensport.specs.openapi.spec import Spec

STRING = {"type": "string"}
BINARY = {"type": "string", "format": "binary"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def fields(**properties):
    return {"type": "object", "properties": properties}


def content(schema, kind="application/json"):
    return {"content": {kind: {"schema": schema}}}


def spec_of(schemas=None, **operation):
    paths = {"/pets/{id}": {"post": operation}}
    return Spec({"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas or {}}})


def endpoint(spec, depth=3, mode="outline", max_chars=40_000):
    facts = {"url": "https://pets.test/pets/{id}", "danger": "write", "auth": "bearer"}
    return render_endpoint(spec, spec.operations[0], **facts, depth=depth, mode=mode, max_chars=max_chars)


def schema(spec, name, path="", depth=3, mode="outline", max_chars=40_000):
    return render_schema(spec, name, path=path, depth=depth, mode=mode, max_chars=max_chars)


PETS = spec_of(
    {
        "Pet": fields(
            id={"type": "integer", "readOnly": True},
            pin=STRING | {"writeOnly": True},
            owner=ref("Owner"),
            toys={"type": "array", "items": {"oneOf": [ref("Ball"), fields(size=STRING)]}},
        )
        | {"required": ["id", "owner"]},
        "Owner": fields(name=STRING, friend=ref("Owner")),
        "Ball": fields(size={"type": "integer"}),
        "Problem": fields(**{"a.b": STRING}),
        "shop.v1.Colour": {"enum": [f"c{number}" for number in range(25)]},
    },
    operationId="updatePet",
    summary="Update a pet",
    description="See <b>the</b> [guide](https://pets.test/guide).",
    parameters=[
        {
            "name": "limit",
            "in": "query",
            "schema": {"type": "integer", "minimum": 1, "maximum": 50, "default": 10},
        },
        {"name": "api_key", "in": "query", "schema": STRING},
        {"name": "Content-Type", "in": "header", "schema": STRING},
        {"name": "X-Trace", "in": "header", "required": True, "description": "A trace.", "schema": STRING},
    ],
    requestBody=content(ref("Pet")) | {"required": True},
    responses={"200": content(ref("Pet")), "404": content(ref("Problem")) | {"description": "No such pet."}},
)


def test_an_endpoint_shows_what_a_call_needs():
    assert endpoint(PETS).splitlines() == [
        "POST /pets/{id} — Update a pet",
        "See the guide.",
        "operationId: updatePet",
        "url: https://pets.test/pets/{id}",
        "danger: write",
        "auth: bearer",
        "path_params: {id: string}",
        "query: {limit?: integer (1..50, default 10)}",
        "headers: {",
        " X-Trace: string // A trace.",
        "}",
        "body: Pet {pin?: string, owner: Owner {name?: string, friend?: Owner}, "
        "toys?: (Ball {size?: integer} | {size?: string})[]}",
        "response 200: Pet {id: integer, owner: Owner, toys?: (Ball | {size?: string})[]}",
        "errors: 404 No such pet → Problem",
    ]


def test_json_holds_the_same_facts():
    facts = json.loads(endpoint(PETS, mode="json"))
    assert facts["query"]["properties"] == {
        "limit": {"type": "integer", "minimum": 1, "maximum": 50, "default": 10}
    }
    assert facts["body"]["schema"]["required"] == ["owner"]
    assert list(facts["responses"]["200"]["schema"]["properties"]) == ["id", "owner", "toys"]
    assert facts["errors"] == {"404": {"description": "No such pet.", "schema": {"$ref": "Problem"}}}


def test_a_name_stands_where_depth_runs_out():
    written = endpoint(PETS, depth=1)
    assert "body: Pet {pin?: string, owner: Owner, toys?: (Ball | {…})[]}" in written
    assert "api_schema" in written


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ({"type": "string", "format": "uuid"}, "string (uuid)"),
        ({"type": "string", "pattern": r"^\d+$"}, "string (digits)"),
        ({"type": "string", "pattern": r"^\d{4}-\d{2}-\d{2}$"}, "string (date)"),
        ({"type": "string", "pattern": "^[a-z]+$", "maxLength": 9}, "string (/^[a-z]+$/, max 9 chars)"),
        ({"type": ["string", "null"]}, "string|null"),
        ({"type": "number", "exclusiveMinimum": 0}, "number (>0)"),
        ({"type": "boolean", "default": False}, "boolean (default false)"),
        ({"type": "number", "default": float("inf")}, "number"),
        ({"enum": list(range(22))}, "|".join(map(str, range(20))) + "|… 2 more"),
        ({"type": "array", "items": {"enum": ["a", 'b"']}}, r'("a"|"b\"")[]'),
        ({"additionalProperties": STRING}, "{[key]: string}"),
        (fields(**{"a\nb": STRING}), r'{"a\nb"?: string}'),
        (
            fields(a=STRING) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
            "{a?: string} & ({a: any} | {b: any})",
        ),
        (ref("Gone"), "any (the $ref #/components/schemas/Gone points to nothing)"),
    ],
)
def test_pseudo_types(written, shown):
    assert f"body?: {shown}" in endpoint(spec_of(requestBody=content(written))).splitlines()


@pytest.mark.parametrize(
    ("kind", "written", "shown"),
    [
        ("image/png", BINARY, "body? (image/png): string (base64)"),
        ("text/plain", {}, "body? (text/plain): string"),
        (
            "application/xml",
            fields(a=STRING),
            "body? (application/xml, written out as one string): {a?: string}",
        ),
        ("multipart/form-data", fields(photo=BINARY), " photo?: string (base64)\n photo_filename?: string"),
    ],
)
def test_a_body_is_shown_as_the_model_gives_it(kind, written, shown):
    assert shown in endpoint(spec_of(requestBody=content(written, kind)))


def test_a_large_response_gives_way_and_a_request_does_not():
    def wide(stem):
        return fields(**{f"{stem}{number}": fields(inner=fields(leaf=STRING)) for number in range(200)})

    spec = spec_of(requestBody=content(wide("sent")), responses={"200": content(wide("got"))})
    assert "sent199?: {inner?: {leaf?: string}}" in endpoint(spec)
    assert "got198, got199}" in endpoint(spec)
    assert "got199?: {inner?: {leaf?: string}}" in endpoint(spec, depth=5)


def exponential():
    node = STRING
    for _ in range(30):
        node = fields(**dict.fromkeys("abcdefghij", node))
    return node


def endless(wrap):
    node = {}
    node |= wrap(node)
    return node


@pytest.mark.parametrize("mode", ["outline", "json"])
@pytest.mark.parametrize("max_chars", [1000, 5000, 40_000])
@pytest.mark.parametrize(
    "written",
    [
        exponential,
        lambda: endless(lambda node: {"type": "array", "items": node}),
        lambda: endless(lambda node: {"oneOf": [{"items": node} for _ in range(20)]}),
        lambda: fields(
            **{f"field{number}": STRING | {"description": "word " * 99} for number in range(3000)}
        ),
        lambda: fields(**{"x" * 50_000: STRING}),
    ],
)
def test_nothing_passes_the_cap_or_ends_midway(written, max_chars, mode):
    spec = spec_of(
        {"Big": written()},
        description="word " * 20_000,
        requestBody=content(ref("Big")),
        responses={"200": content(written())},
    )
    for answer in (endpoint(spec, 6, mode, max_chars), schema(spec, "Big", "", 6, mode, max_chars)):
        assert len(answer) <= max_chars
        assert json.loads(answer) if mode == "json" else answer.count("{") == answer.count("}")


def test_required_fields_outlast_the_others():
    wide = fields(**{f"field{number}": STRING for number in range(500)}) | {"required": ["field499"]}
    assert "field499: string, … 470 more}" in endpoint(spec_of(requestBody=content(wide)), max_chars=2000)


def test_a_cap_too_small_for_any_answer_is_named():
    with pytest.raises(CallRefused, match="response cap of 50 characters"):
        endpoint(PETS, max_chars=50)


@pytest.mark.parametrize(
    ("name", "path", "shown"),
    [
        ("pet", "", "id: integer (read-only), pin?: string (write-only)"),
        ("#/components/schemas/Pet", "", "used by 1: POST /pets/{id}"),
        ("Ball", "", "used through other schemas by 1: POST /pets/{id}"),
        ("Pet", "OWNER.friend.name", "Pet.owner.friend.name: string"),
        ("Pet", "toys[].size", "Pet.toys.size: integer | string"),
        ("Pet", "toys.0.size", "Pet.toys.size: integer | string"),
        ("Problem", "a.b", "Problem.a.b: string"),
        ("colour", "", '"c23"|"c24"\nNo endpoint uses it.'),
    ],
)
def test_schema_lookup(name, path, shown):
    assert shown in schema(PETS, name, path)


@pytest.mark.parametrize(
    ("name", "path", "message"),
    [
        ("Ownr", "", "No schema is named 'Ownr'. Nearest: 'Owner'"),
        ("Pet", "owner.nme", "Pet.owner has no field 'nme'. Nearest: 'name'"),
        ("Pet", "id.value", "It has no fields"),
        ("Pet", "owner." * 500, "at most 1,000 characters"),
    ],
)
def test_schema_refusals(name, path, message):
    with pytest.raises(CallRefused, match=message):
        schema(PETS, name, path)


def test_schemas_in_other_files_get_distinct_names(tmp_path):
    body = fields(cat={"$ref": "cats.json#/Pet"}, dog={"$ref": "dogs.json#/Pet"}, toy={"$ref": "toy.json"})
    files = {
        "api.json": {
            "openapi": "3.0.3",
            "paths": {"/pets": {"post": {"requestBody": content(body)}}},
            "components": {"schemas": {"Plaything": {"$ref": "toy.json"}}},
        },
        "cats.json": {"Pet": fields(purrs=STRING)},
        "dogs.json": {"Pet": fields(barks=STRING)},
        "toy.json": fields(squeaks=STRING),
    }
    for name, value in files.items():
        (tmp_path / name).write_text(json.dumps(value))
    spec = Spec.from_file(tmp_path / "api.json")
    assert {name: spec.schemas.uses(name) for name in spec.schemas.by_name} == dict.fromkeys(
        ("Plaything", "Pet", "Pet_2"), (["POST /pets"], [])
    )
    shown = json.loads(endpoint(spec, depth=1, mode="json"))["body"]["schema"]["properties"]
    for field, inner in {"cat": "purrs", "dog": "barks", "toy": "squeaks"}.items():
        assert inner in schema(spec, shown[field]["$ref"])


def test_only_what_a_call_can_give_is_shown():
    form = fields(api_key=STRING, note=STRING) | {"required": ["api_key"]}
    spec = spec_of(
        parameters=[
            {"name": "q{x}", "in": "query"},
            {"name": "X Y", "in": "header"},
            {"name": "page", "in": "query"},
        ],
        requestBody=content(form, "application/x-www-form-urlencoded"),
    )
    shown = json.loads(endpoint(spec, mode="json"))
    assert (list(shown["query"]["properties"]), "headers" in shown) == (["page"], False)
    assert list(shown["body"]["schema"]["properties"]) == ["note"]


def test_a_file_in_one_alternative_of_a_form_is_shown_as_a_call_takes_it():
    form = {"oneOf": [fields(photo=BINARY), fields(link=STRING)]}
    shown = json.loads(endpoint(spec_of(requestBody=content(form, "multipart/form-data")), mode="json"))
    members = shown["body"]["schema"]["properties"]
    assert (list(members), members["photo"]["format"]) == (["photo", "photo_filename", "link"], "base64")
