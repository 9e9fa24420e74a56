import json

import pytest

from ravensport.specs.openapi.spec import Spec
from tests.specs.openapi.building import JSON, STRING, body, document, getting, parameter, read, record, ref


def test_references_work_everywhere():
    operation = {
        "parameters": [ref("alias", "parameters") | {"description": "Its own."}],
        "requestBody": ref("b", "requestBodies"),
        "responses": {"200": ref("r", "responses")},
    }
    components = {
        "pathItems": {"item": {"post": {"$ref": "#/x-operations/0"}}},
        "parameters": {"alias": ref("a~1b~0%20c", "parameters"), "a/b~ c": parameter("q")},
        "requestBodies": {"b": {"content": {JSON: ref("m", "mediaTypes")}}},
        "mediaTypes": {"m": {"schema": {"$ref": "#pet"}}},
        "responses": {"r": body(ref("Pet"))},
        "schemas": {"Pet": record(friend=ref("Pet")) | {"$anchor": "pet"}, "Unused": ref("Gone")},
    }
    spec = read(
        document({"/x": ref("item", "pathItems")}, components=components) | {"x-operations": [operation]}
    )
    [found] = spec.operations
    assert [(each.name, each.description) for each in found.parameters] == [("q", "Its own.")]
    for content in (found.body.contents[JSON], found.responses["200"].contents[JSON]):
        pet = spec.shapes.of(content.schema)
        assert spec.shapes.of(pet.properties["friend"]).origin == pet.origin


@pytest.mark.parametrize(
    ("length", "says"), [(1, "leads back to itself"), (2, "leads back"), (99, "a chain of over")]
)
def test_a_circle_of_references_is_a_flaw(length, says):
    circle = {str(at): ref((at + 1) % length, "parameters") for at in range(length)}
    [broken] = read(getting(ref(0, "parameters"), components={"parameters": circle})).broken
    assert says in broken.reason


@pytest.fixture
def folder(tmp_path):
    """A spec's folder, beside a file that it must not reach."""
    (folder := tmp_path / "api").mkdir()
    (tmp_path / "api-private").mkdir()
    for path in (tmp_path / "outside.json", tmp_path / "api-private/p.json"):
        path.write_text(json.dumps(parameter("private")))
    return folder


def from_disk(folder, spec):
    (folder / "spec.json").write_text(json.dumps(spec))
    return Spec.from_file(folder / "spec.json")


def test_files_refer_to_each_other_and_can_be_bundled(folder):
    (folder / "a b").mkdir()
    (folder / "a b/p.yaml").write_text(
        "p: {$ref: '#/q'}\nq: {name: q, in: query, schema: {$ref: ../link.yaml}}"
    )
    (folder / "s.yaml").write_text(
        "properties: {self: {$ref: s.yaml}, root: {$ref: 'spec.json#/components/schemas/S'}}"
    )
    (folder / "link.yaml").symlink_to("s.yaml")
    on_disk = from_disk(folder, getting({"$ref": "./a%20b/p.yaml#/p"}, components={"schemas": {"S": STRING}}))
    for spec in (on_disk, read(on_disk.references.bundle())):
        outer = spec.shapes.of(spec.operations[0].parameters[0].schema)
        inner = spec.shapes.of(outer.properties["self"])
        assert spec.shapes.of(inner.properties["root"]).types == ("string",)


@pytest.mark.parametrize(
    ("reference", "says"),
    [
        ("../outside.json", "outside the spec's folder"),
        ("%2e%2e/outside.json", "outside the spec's folder"),
        ("..\\outside.json", "outside the spec's folder"),
        ("../api-private/p.json", "outside the spec's folder"),
        ("{parent}/outside.json", "outside the spec's folder"),
        ("link.json", "outside the spec's folder"),
        ("up/outside.json", "outside the spec's folder"),
        ("file://{parent}/outside.json", "none is ever fetched"),
        ("missing.json", "no file"),
        ("loop.json", "loop.json"),
        ("bad.yaml", "not valid YAML"),
    ],
)
def test_a_file_that_cannot_or_must_not_be_read_costs_its_operation(folder, reference, says):
    (folder / "link.json").symlink_to("../outside.json")
    (folder / "up").symlink_to("..")
    (folder / "loop.json").symlink_to("loop.json")
    (folder / "bad.yaml").write_text("a: [")
    spec = from_disk(folder, getting({"$ref": reference.format(parent=folder.parent)}))
    assert says in spec.broken[0].reason
    assert '"private"' not in json.dumps(spec.references.bundle())
