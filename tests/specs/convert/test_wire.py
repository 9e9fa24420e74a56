"""From a spec, through an import and a call, to what a socket received."""

import base64
from email import message_from_bytes, policy

import pytest

from tests.specs.convert.drafting import draft
from tests.specs.openapi.building import (
    FILE,
    FORM,
    INTEGER,
    MULTIPART,
    STRING,
    STRINGS,
    body,
    document,
    getting,
    parameter,
    posting,
    record,
    ref,
    swagger_posting,
)

BYTES = bytes(range(256)) + b"\r\n--\r\n"
BASE64 = base64.b64encode(BYTES).decode()


@pytest.fixture
def bridge_for(gateway, upstream):
    return lambda spec: gateway.bridge(draft(spec).text, upstream.url)


@pytest.fixture
def send(bridge_for, upstream):
    def send(spec, arguments):
        result = bridge_for(spec).call(arguments)
        assert not result.is_error, result.text
        return upstream.last

    return send


def parts(received):
    head = f"Content-Type: {received.headers['content-type']}\r\n\r\n".encode()
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part.get_payload(decode=True),
        )
        for part in message_from_bytes(head + received.body, policy=policy.HTTP).iter_parts()
    ]


NODE = {
    "Node": record("name", name=STRING, parent=ref("Node"), children={"type": "array", "items": ref("Node")})
}
TREE = {"name": "a", "children": [{"name": "b", "children": [{"name": "c", "parent": {"name": "d"}}]}]}
EITHER = {"oneOf": [record("meow", meow=STRING), record("bark", bark=INTEGER)]}


@pytest.mark.parametrize(
    ("spec", "arguments", "sent"),
    [
        (posting(ref("Node"), schemas=NODE), TREE, TREE),
        (posting(EITHER), {"body": {"bark": 2}}, {"bark": 2}),
        (posting(EITHER), {"body": '{"meow": "2"}'}, {"meow": "2"}),
        (posting(STRINGS), {"body": ["a", "{b}"]}, ["a", "{b}"]),
        (posting(STRINGS), {"body": []}, []),
        (posting({"type": "object"}), {"body": {"a b": [1, None], "c": None}}, {"a b": [1, None], "c": None}),
        (posting({"additionalProperties": INTEGER}), {"body": {"body": 1}}, {"body": 1}),
        (posting(record(a=STRING) | {"additionalProperties": True}), {"body": {"z": 1}}, {"z": 1}),
        (posting(STRING), {"body": "a"}, "a"),
        (posting(record(**{"@type": STRING})), {"type": "a"}, {"@type": "a"}),
        (posting(record(a=record(**{"x-y": STRING}))), {"a": {"x-y": "z"}}, {"a": {"x-y": "z"}}),
        (swagger_posting({"name": "pet", "in": "body", "schema": record(a=STRING)}), {"a": "b"}, {"a": "b"}),
    ],
)
def test_a_json_body_is_sent_exactly(send, spec, arguments, sent):
    received = send(spec, arguments)
    assert (received.json, received.headers["content-type"]) == (sent, "application/json")


def test_all_of_merges_and_read_only_properties_are_not_asked_for(bridge_for, upstream):
    base = record("id", "name", id=INTEGER | {"readOnly": True}, name=STRING)
    spec = posting({"allOf": [ref("Base"), record("age", age=INTEGER)]}, schemas={"Base": base})
    assert draft(spec).schema == record("name", "age", name=STRING, age=INTEGER)
    bridge = bridge_for(spec)
    assert "'age' is required" in bridge.call({"name": "a"}).text
    bridge.call({"name": "a", "age": 3})
    assert [received.json for received in upstream.requests] == [{"name": "a", "age": 3}]


def test_an_id_in_both_path_and_body_is_two_arguments(send):
    operation = {
        "operationId": "t",
        "parameters": [parameter("id", "path")],
        "requestBody": body(record(id=INTEGER)),
    }
    received = send(document({"/x/{id}": {"put": operation}}), {"id": "old", "body_id": 2})
    assert (received.target, received.json) == ("/x/old", {"id": 2})


def test_awkward_names_become_safe_arguments_and_are_sent_as_written(send):
    names = ["filter[id]", "filter_id", "StartTime<", "StartTime>", "StartTime", "ид"]
    spec = getting(*map(parameter, names), parameter("X-Request-Id", "header"))
    arguments = [
        "query_filter_id",
        "filter_id",
        "StartTime_lt",
        "StartTime_gt",
        "StartTime",
        "id",
        "X_Request_Id",
    ]
    received = send(spec, {name: str(number) for number, name in enumerate(arguments)})
    assert (
        received.target
        == "/x?filter%5Bid%5D=0&filter_id=1&StartTime%3C=2&StartTime%3E=3&StartTime=4&%D0%B8%D0%B4=5"
    )
    assert ("X-Request-Id", "6") in received.header_lines


def swagger_list(**fields):
    return getting({"name": "tags", "in": "query", **STRINGS, **fields}, version="2.0")


@pytest.mark.parametrize(
    ("spec", "query"),
    [
        (getting(parameter("tags", schema=STRINGS)), "tags=a&tags=b"),
        (getting(parameter("tags", schema=STRINGS, explode=False)), "tags=a,b"),
        (getting(parameter("tags", schema=STRINGS, style="pipeDelimited")), "tags=a%7Cb"),
        (getting(parameter("tags", schema=STRINGS, style="spaceDelimited")), "tags=a%20b"),
        (getting(parameter("tags", schema=STRINGS, style="pipeDelimited", explode=True)), "tags=a&tags=b"),
        (getting(parameter("tags", schema={"oneOf": [STRING, STRINGS]})), "tags=a&tags=b"),
        (getting(parameter("tags", schema={"type": "array"})), "tags=a&tags=b"),
        (swagger_list(), "tags=a,b"),
        (swagger_list(collectionFormat="multi"), "tags=a&tags=b"),
        (swagger_list(collectionFormat="pipes"), "tags=a%7Cb"),
        (swagger_list(collectionFormat="ssv"), "tags=a%20b"),
    ],
)
def test_a_list_in_a_query(send, spec, query):
    assert send(spec, {"tags": ["a", "b"]}).target == f"/x?{query}"


@pytest.mark.parametrize("schema", [record(on={"type": "boolean"}), {"type": "object"}, {}])
def test_a_deep_object(send, schema):
    spec = getting(parameter("filter", schema=schema, style="deepObject"))
    assert send(spec, {"filter": {"on": True}}).target == "/x?filter%5Bon%5D=true"


def test_a_path_written_as_a_router_would(send):
    assert (
        send(getting(parameter("id", "path"), path="/x/:id/y:cancel"), {"id": "7"}).target == "/x/7/y:cancel"
    )


def test_a_list_in_a_header(send):
    assert send(getting(parameter("Ids", "header", STRINGS)), {"Ids": ["a", "b"]}).headers["ids"] == "a,b"


def test_the_query_string_of_version_3_2(send):
    whole = {"name": "q", "in": "querystring", "content": {FORM: {"schema": record(a=STRING, b=STRINGS)}}}
    assert send(getting(whole, version="3.2.0"), {"a": "1", "b": ["2", "3"]}).target == "/x?a=1&b=2&b=3"


FORM_FIELDS = [{"name": "a", "in": "formData", **STRING}, {"name": "b", "in": "formData", **STRINGS}]
DEEP = {"a": {"style": "deepObject", "explode": True}}


@pytest.mark.parametrize(
    ("spec", "arguments", "content_type", "sent"),
    [
        (
            posting(record(a=STRING, b=STRINGS), FORM),
            {"a": "é&", "b": ["1", "2"]},
            FORM,
            b"a=%C3%A9%26&b=1&b=2",
        ),
        (posting(record(a={"type": "object"}), FORM, encoding=DEEP), {"a": {"k": 1}}, FORM, b"a%5Bk%5D=1"),
        (posting(EITHER, FORM), {"body": {"bark": 2}}, FORM, b"bark=2"),
        (swagger_posting(*FORM_FIELDS), {"a": "x", "b": ["1", "2"]}, FORM, b"a=x&b=1,2"),
        (posting(FILE, "application/octet-stream"), {"body": BASE64}, "application/octet-stream", BYTES),
        (posting({}, "image/png", version="3.1.0"), {"body": BASE64}, "image/png", BYTES),
        (posting(STRING, "text/plain"), {"body": 'é "a"\n'}, "text/plain", 'é "a"\n'.encode()),
        (
            posting(record(a=STRING), "application/xml"),
            {"body": "<a>&lt;</a>"},
            "application/xml",
            b"<a>&lt;</a>",
        ),
        (
            posting(record(a=INTEGER), "application/vnd.api+json"),
            {"a": 1},
            "application/vnd.api+json",
            b'{"a":1}',
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_is_encoded_as_its_type(send, spec, arguments, content_type, sent):
    received = send(spec, arguments)
    assert (received.headers["content-type"], received.body) == (content_type, sent)


@pytest.mark.parametrize(
    "spec",
    [
        posting(record(a=STRING, file=FILE), MULTIPART),
        posting(record(a=STRING, file={"contentMediaType": "application/pdf"}), MULTIPART, version="3.1.0"),
        posting({"oneOf": [record(a=STRING, file=FILE), record(a=STRING, url=STRING)]}, MULTIPART),
        swagger_posting(FORM_FIELDS[0], {"name": "file", "in": "formData", "type": "file"}),
    ],
)
def test_a_file_in_a_multipart_body(send, spec):
    received = send(spec, {"file": BASE64, "file_filename": "a.bin", "a": "é"})
    assert parts(received) == [("a", None, "é".encode()), ("file", "a.bin", BYTES)]


def test_several_files_in_one_field(send):
    received = send(posting(record(f={"type": "array", "items": FILE}), MULTIPART), {"f": [BASE64, "YQ=="]})
    assert parts(received) == [("f", "f", BYTES), ("f", "f", b"a")]


@pytest.mark.parametrize(
    "nullable",
    [
        STRING | {"nullable": True},
        STRING | {"x-nullable": True},
        STRING | {"nullable": True, "enum": ["a"]},
        {"type": ["string", "null"]},
        {"oneOf": [ref("S"), {"type": "null"}]},
        {"allOf": [ref("S")], "nullable": True},
        {"nullable": True},
    ],
)
def test_a_patch_can_clear_a_field(send, nullable):
    spec = posting(record(due=nullable, name=STRING), method="patch", schemas={"S": STRING})
    assert send(spec, {"due": None, "name": None}).json == {"due": None}


def test_path_level_parameters_are_inherited_and_the_operations_own_win(send):
    shared = [parameter("id", "path"), parameter("a"), parameter("tags", required=True)]
    own = {"operationId": "t", "parameters": [parameter("tags", schema=STRINGS, explode=False)]}
    spec = document({"/x/{id}": {"parameters": shared, "get": own}})
    assert draft(spec).schema["required"] == ["id"]
    assert send(spec, {"id": "a/b", "a": "1", "tags": ["c", "d"]}).target == "/x/a%2Fb?a=1&tags=c,d"


def test_a_boolean_exclusive_minimum_is_enforced(bridge_for, upstream):
    bridge = bridge_for(getting(parameter("n", schema=INTEGER | {"minimum": 0, "exclusiveMinimum": True})))
    assert "more than 0" in bridge.call({"n": 0}).text
    bridge.call({"n": 1})
    assert [received.target for received in upstream.requests] == ["/x?n=1"]


def test_unquoted_yaml_is_sent_as_written(bridge_for, upstream):
    spec = """
openapi: 3.0.3
paths:
  /x:
    get:
      operationId: t
      parameters:
        - {name: on, in: query, schema: {type: string, enum: [2022-01-16, on, NO, 12:30, 1.10, 007, +1]}}
      responses:
        200: {description: Fine.}
"""
    bridge = bridge_for(spec)
    for choice in ("2022-01-16", "on", "NO", "12:30", "1.10", "007", "+1"):
        assert not bridge.call({"on": choice}).is_error
    sent = [received.target.removeprefix("/x?on=") for received in upstream.requests]
    assert sent == ["2022-01-16", "on", "NO", "12%3A30", "1.10", "007", "%2B1"]


def test_long_or_absent_operation_ids_give_names_that_reach_their_own_operation(bridge_for, upstream):
    stem = "listAllTheCustomPropertyValuesOfEveryRepositoryInAnOrganization"
    paths = {"/a": {"get": {"operationId": f"{stem}V1"}}, "/b": {"get": {"operationId": f"{stem}V2"}}}
    spec = document(paths | {"/c-d": {"get": {}}, "/c_d": {"get": {}}})
    bridge = bridge_for(spec)
    for name in draft(spec).tools:
        bridge.call(tool=name)
    assert [received.target for received in upstream.requests] == list(spec["paths"])
