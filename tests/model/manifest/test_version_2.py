"""What version 2 adds, as a real socket receives it."""

import base64
import json

import pytest

from ravensport.model.documents import jsonc
from ravensport.model.manifest.reader import read_file, validate
from tests.model.manifest.building import FORM, MULTIPART, SEND_ARGUMENTS, XML, parts_of, post, styled
from tests.support.gateway import one_tool
from tests.support.requirements import shared_data

FILE = {"type": "string", "contentEncoding": "base64"}
BYTES = "application/octet-stream"
EVERY_BYTE = bytes(range(256)) + b"\r\n--\r\n"
LIST = ["a", "b"]
OBJECT = {"R": 100, "on": True}


@pytest.fixture
def call(gateway, upstream):
    def call(request, arguments, properties=None):
        manifest = one_tool(request, {"a": {}, "b": {}} | (properties or {}), version=2)
        return gateway.bridge(manifest, upstream.url).call(arguments)

    return call


def encoded(content):
    return base64.b64encode(content).decode()


@pytest.mark.parametrize(
    ("style", "value", "sent"),
    [
        ({}, LIST, "t=a&t=b"),
        ({}, OBJECT, "R=100&on=true"),
        ({}, [0, False, "", None, 10**30], f"t=0&t=false&t=&t={10**30}"),
        ({"explode": False}, LIST, "t=a,b"),
        ({"explode": False}, ["a,b", "c&d"], "t=a%2Cb,c%26d"),
        ({"explode": False}, OBJECT | {"no": None}, "t=R,100,on,true"),
        ({"explode": False}, {"k": [1, 2]}, "t=k,%5B1%2C2%5D"),
        ({"explode": False}, "a,b", "t=a%2Cb"),
        ({"style": "spaceDelimited"}, LIST, "t=a%20b"),
        ({"style": "spaceDelimited"}, OBJECT, "t=R%20100%20on%20true"),
        ({"style": "pipeDelimited"}, LIST, "t=a%7Cb"),
        ({"style": "pipeDelimited", "explode": True}, LIST, "t=a&t=b"),
        ({"style": "deepObject"}, OBJECT, "t%5BR%5D=100&t%5Bon%5D=true"),
        ({"style": "deepObject"}, [{"price": "p", "no": None}], "t%5B0%5D%5Bprice%5D=p"),
        *(({"explode": explode}, nothing, "") for explode in (True, False) for nothing in ([], {}, None)),
    ],
)
def test_styles_in_a_query_and_a_form(call, upstream, style, value, sent):
    encoding = {"t": style or {"style": "form"}}
    call(post({"t": "{a}"}, FORM, encoding=encoding, query={"t": styled(**style)}), {"a": value})
    assert (upstream.last.target, upstream.last.body.decode()) == (f"/?{sent}".rstrip("?"), sent)


@pytest.mark.parametrize(
    ("style", "value", "sent"),
    [
        ({}, LIST, "a,b"),
        ({}, OBJECT, "R,100,on,true"),
        ({"style": "simple", "explode": True}, OBJECT, "R=100,on=true"),
        ({"explode": True}, LIST, "a,b"),
        ({}, "a,b", "a,b"),
        ({}, [], None),
        ({}, None, None),
    ],
)
def test_styles_in_a_header(call, upstream, style, value, sent):
    call({"headers": {"T": styled(**style)}}, {"a": value})
    assert upstream.last.headers.get("t") == sent


@pytest.mark.parametrize(
    ("encoding", "value", "parts"),
    [
        ({}, LIST, [("t", None, None, b"a"), ("t", None, None, b"b")]),
        ({}, {"k": 1}, [("t", None, "application/json", b'{"k":1}')]),
        ({"explode": False}, LIST, [("t", None, None, b"a,b")]),
        ({"style": "pipeDelimited"}, LIST, [("t", None, None, b"a|b")]),
        ({"style": "deepObject"}, [{"price": "é"}], [("t[0][price]", None, None, "é".encode())]),
        ({"contentType": "application/json"}, LIST, [("t", None, "application/json", b'["a","b"]')]),
        ({"filename": "a.csv", "contentType": "text/csv"}, "1,2", [("t", "a.csv", "text/csv", b"1,2")]),
    ],
)
def test_multipart_fields(call, upstream, encoding, value, parts):
    call(post({"t": "{a}"}, MULTIPART, encoding={"t": encoding}), {"a": value})
    assert parts_of(upstream.last) == parts


@pytest.mark.parametrize(
    ("value", "target"),
    [
        ("docs/a b/é.md", "docs/a%20b/%C3%A9.md"),
        ("a?x#y/%2e%2e", "a%3Fx%23y/%252e%252e"),
        (".x/...", ".x/..."),
    ],
)
def test_a_path_value_can_keep_its_slashes(call, upstream, value, target):
    call({"path": "/contents/{+a}"}, {"a": value})
    assert upstream.last.target == f"/contents/{target}"


def test_doubled_braces_are_text(call, upstream):
    body = {"query": "{{ user {{ id }}}}", "mixed": "{{{a}}}", "kept": "{{a}}"}
    call(post(body, path="/{{x}}", query={"q": "up{{job={a}}}"}, headers={"H": "{{}}"}), {"a": "}}"})
    assert (upstream.last.target, upstream.last.headers["h"]) == ("/%7Bx%7D?q=up%7Bjob%3D%7D%7D%7D", "{}")
    assert upstream.last.json == {"query": "{ user { id }}", "mixed": "{}}}", "kept": "{a}"}


@pytest.mark.parametrize(
    ("content_type", "value", "body"),
    [
        ("application/json", [1, {"k": None}, 10**30], b'[1,{"k":null},%d]' % 10**30),
        ("application/json", {}, b"{}"),
        ("application/json", "é", '"é"'.encode()),
        ("application/json", None, b"null"),
        ("application/merge-patch+json", {"k": None}, b'{"k":null}'),
        (FORM, {"k": LIST, "no": None}, b"k=a&k=b"),
        ("text/csv", 'a,"é"\r\n', 'a,"é"\r\n'.encode()),
        ("text/plain", "", b""),
        (XML, "<a>&amp;</a>", b"<a>&amp;</a>"),
        (BYTES, encoded(EVERY_BYTE), EVERY_BYTE),
        (BYTES, base64.encodebytes(EVERY_BYTE).decode(), EVERY_BYTE),
        (BYTES, base64.urlsafe_b64encode(EVERY_BYTE).decode().rstrip("="), EVERY_BYTE),
        ("image/png", "data:image/png;base64,AP8=", b"\x00\xff"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_one_argument_as_the_whole_body(call, upstream, content_type, value, body):
    call(post("{a}", content_type), {"a": value})
    assert (upstream.last.body, upstream.last.headers["content-type"]) == (body, content_type)


@pytest.mark.parametrize("content_type", ["application/json", FORM, MULTIPART, "text/plain", BYTES])
def test_an_absent_whole_body_is_no_body(call, upstream, content_type):
    call(post("{a}", content_type), {})
    assert (upstream.last.body, "content-type" in upstream.last.headers) == (b"", False)


@pytest.mark.parametrize(
    ("encoding", "name", "filename", "content_type"),
    [
        ({}, None, "f", BYTES),
        ({"filename": "{b}"}, None, "f", BYTES),
        ({"filename": "{b}"}, "é.PNG", "é.PNG", "image/png"),
        ({"filename": "{b}.png", "contentType": "image/x-own"}, 'a"\\', "a%22%5C.png", "image/x-own"),
    ],
)
@pytest.mark.parametrize("request_", [post({"f": "{f}"}), SEND_ARGUMENTS])
def test_a_file(call, upstream, request_, encoding, name, filename, content_type):
    request = request_ | {"contentType": MULTIPART, "encoding": {"f": encoding}}
    call(request, {"f": encoded(EVERY_BYTE), "b": name}, {"f": FILE})
    assert parts_of(upstream.last) == [("f", filename, content_type, EVERY_BYTE)]


def test_files_in_a_list_within_a_whole_body(call, upstream):
    form = {"type": "object", "properties": {"f": {"type": "array", "items": FILE}}}
    call(post("{a}", MULTIPART), {"a": {"note": "AP8=", "f": ["AP8=", ""]}}, {"a": form})
    files = [("f", "f", BYTES, content) for content in (b"\x00\xff", b"")]
    assert parts_of(upstream.last) == [("note", None, None, b"AP8="), *files]


@pytest.mark.parametrize("content_type", ["application/json", FORM])
def test_base64_stays_text_outside_multipart(call, upstream, content_type):
    call(post({"f": "{a}"}, content_type), {"a": "AAAA"}, {"a": FILE})
    assert b"AAAA" in upstream.last.body


@pytest.mark.parametrize(
    ("request_", "value", "says"),
    [
        *(({"path": "/x/{+a}"}, value, "'.'") for value in ("/a", "a/", "a//b", "a/./b", "a/../b", "a\\..")),
        ({"path": "/x/{+a}"}, "", "empty"),
        ({"query": {"t": styled(style="pipeDelimited")}}, ["a|b"], "joined with '|'"),
        ({"query": {"t": styled(style="spaceDelimited")}}, ["a b"], "joined with ' '"),
        *(({"query": {"t": styled(style="deepObject")}}, {key: 1}, "brackets") for key in ("", "a][b")),
        *(
            (request, {key: 1}, "already uses")
            for key in ("mine", "MINE", "mine[]")
            for request in (
                {"query": {"t": styled(), "mine": "1"}},
                post({"t": "{a}", "mine": "{b}"}, FORM, encoding={"t": {"explode": True}}),
            )
        ),
        ({"headers": {"T": styled()}}, ["a,b"], "joined with ','"),
        ({"headers": {"T": styled()}}, ["a\r\nX: 1"], "control"),
        ({"headers": {"T": styled(explode=True)}}, {"a=b": 1}, "'='"),
        (post("{a}", FORM), [1], "must be an object"),
        (post("{a}", "text/plain"), [1], "must be a string"),
        *(
            (post("{a}", BYTES), text, "base64")
            for text in ("hello world", "Hi", "A", "é", "AA==AA==", "a.b")
        ),
        (post({"f": "x"}, MULTIPART, encoding={"f": {"filename": "{a}"}}), "a\r\nX: 1", "control"),
        ({"query": {"t": styled()}}, {"k" * 20_000: [0] * 1000}, "limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refused_values(call, upstream, request_, value, says):
    result = call(request_, {"a": value})
    assert (result.is_error, upstream.requests) == (True, [])
    assert says in result.text


@pytest.mark.parametrize(
    ("request_", "marks", "hints"),
    [
        ({"method": "POST"}, {}, {}),
        ({"method": "PATCH"}, {}, {}),
        ({"method": "POST"}, {"destructive": False}, {"destructiveHint": False}),
        ({"method": "DELETE"}, {}, {"destructiveHint": True}),
        ({"method": "POST", "path": "/purge"}, {}, {"destructiveHint": True}),
        ({"method": "POST"}, {"destructive": True}, {"destructiveHint": True}),
        ({"method": "DELETE"}, {"destructive": False}, {"destructiveHint": False}),
        ({"method": "PUT"}, {"idempotent": True}, {"idempotentHint": True}),
        ({"method": "PUT"}, {"idempotent": False}, {"idempotentHint": False}),
    ],
)
def test_hints(gateway, upstream, request_, marks, hints):
    (tool,) = gateway.bridge(one_tool(request_, version=2, **marks), upstream.url).rpc("tools/list")["tools"]
    assert tool["annotations"] == {"readOnlyHint": False} | hints


def example_of(schema):
    kind = schema.get("type")
    if kind == "object":
        return {name: example_of(member) for name, member in schema.get("properties", {}).items()}
    if kind == "array":
        return [example_of(schema.get("items", {}))]
    plain = {"integer": schema.get("minimum", 1), "number": 1, "boolean": True}.get(str(kind), "a/{b}")
    return schema.get("enum", [plain])[0]


def test_a_version_1_file_means_the_same_under_version_2(gateway, upstream):
    def behaviour(manifest):
        bridge = gateway.bridge(manifest, upstream.url)
        upstream.requests.clear()
        tools = bridge.rpc("tools/list")["tools"]
        results = [bridge.call(example_of(tool["inputSchema"]), tool["name"]) for tool in tools]
        sent = [(one.method, one.target, one.header_lines, one.body) for one in upstream.requests]
        return sent, tools, results, [problem.code for problem in validate(json.dumps(manifest))[1]]

    requests = 0
    for file in (shared_data() / "manifests").glob("*.json"):
        manifest = jsonc.parse(read_file(file))
        if manifest.get("version", 1) == 1:
            first = behaviour(manifest)
            assert behaviour(manifest | {"version": 2}) == first
            requests += len(first[0])
    assert requests > 5
