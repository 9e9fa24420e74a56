import pytest

from ravensport.model.problems import Refused
from tests.specs.openapi.building import (
    JSON,
    STRING,
    STRINGS,
    body,
    document,
    getting,
    parameter,
    read,
    record,
    ref,
)


@pytest.mark.parametrize("version", ["2.0", "3.0.3", "3.1.1", "3.2.0"])
def test_every_version_is_read_into_one_model(version):
    pet = record("name", name=STRING)
    if version == "2.0":
        parameters = [
            {"name": "tags", "in": "query", **STRINGS},
            {"name": "pet", "in": "body", "schema": pet},
        ]
        operation = {"parameters": parameters, "responses": {"200": {"schema": pet}}}
        server = {"host": "a.test", "basePath": "/v1"}
    else:
        parameters = [parameter("tags", schema=STRINGS, explode=False)]
        operation = {"parameters": parameters, "requestBody": body(pet), "responses": {"200": body(pet)}}
        server = {"servers": [{"url": "https://a.test/v1"}]}
    [found] = read(
        document({"/pets": {"post": operation}, "x-note": {"get": {}}}, version, **server)
    ).operations
    [tags] = found.parameters
    assert (found.key, found.servers) == ("POST /pets", ("https://a.test/v1",))
    assert (tags.name, tags.schema, tags.style, tags.explode) == ("tags", STRINGS, "form", False)
    assert found.body.contents[JSON].schema == found.responses["200"].contents[JSON].schema == pet


@pytest.mark.parametrize(
    "text",
    [
        "swagger: 2.0\npaths: {/x: {get: {}}}",
        "%YAML 1.2\n---\r\nopenapi: 3.1\r\npaths:\r\n  /x:\r\n    get: {}\r\n",
        "{openapi: 3.0.0, paths: {/x: {get: {}}}}",
        '// A comment.\n{"openapi": "3.0.0", "paths": {"/x": {"get": {},}}}',
    ],
)
def test_json_and_yaml_as_people_write_them(text):
    assert [operation.key for operation in read(text).operations] == ["GET /x"]


def test_the_further_methods_of_version_3_2():
    spec = read(document({"/x": {"query": {}, "additionalOperations": {"COPY": {}}}}, "3.2.0"))
    assert [operation.method for operation in spec.operations] == ["QUERY", "COPY"]


def test_an_operations_own_security_wins_even_when_empty():
    spec = read(document({"/x": {"get": {}, "put": {"security": []}}}, security=[{"a": [], "b": []}, {}]))
    assert [operation.security for operation in spec.operations] == [(("a", "b"), ()), ()]


def test_slips_in_path_parameters_are_mended_with_a_note():
    [operation] = read(getting(parameter("stray", "path"), path="/x/{id}")).operations
    assert [(found.name, found.required) for found in operation.parameters] == [("id", True)]
    assert len(operation.notes) == 2


@pytest.mark.parametrize(
    "flawed",
    [None, "text", {"parameters": {"a": 1}}, {"parameters": [parameter("a", "body")]}, {"$ref": "#/no"}],
)
def test_a_flaw_costs_one_operation(flawed):
    spec = read(document({"/x": {"get": flawed, "put": {"responses": {"200": ref("Gone")}}}}))
    assert [found.key for found in (*spec.broken, *spec.operations)] == ["GET /x", "PUT /x"]
    assert len(spec.broken) == 1


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("\n<!DOCTYPE html><html>", "an HTML page"),
        ({"info": {"_postman_id": "1"}, "item": []}, "Postman collection has no request"),
        ("asyncapi: 3.0.0", "AsyncAPI"),
        ({"tools": []}, "a manifest"),
        ({"swaggerVersion": "1.2"}, "Swagger 1"),
        ({"openapi": "4.0.0"}, "Version 4.0.0 is not supported"),
        ("", "empty"),
        ("Not found", "no 'openapi' or 'swagger' field"),
        ([1], "no 'openapi' or 'swagger' field"),
        ('{"openapi": "3.0.0", "paths": {', "JSON"),
        pytest.param('{"a":' + "[" * 50_000 + "]" * 50_000 + "}", "nests deeper", id="deep"),
    ],
)
def test_something_else_is_named(text, says):
    with pytest.raises(Refused, match=says):
        read(text)


def test_references_that_multiply_past_the_limit_are_refused():
    item = {"get": {"tags": ["a"] * 5000}}
    paths = {f"/x{number}": ref("item", "pathItems") for number in range(5000)}
    with pytest.raises(Refused, match="over 1,000,000"):
        read(document(paths, components={"pathItems": {"item": item}}))
