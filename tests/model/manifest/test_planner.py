"""How arguments fill a request, as a real socket receives it."""

import pytest

from tests.model.manifest.building import FORM, MULTIPART, SEND_ARGUMENTS, XML, post
from tests.support.gateway import one_tool


@pytest.fixture
def call(gateway, upstream):
    def call(request, arguments, prefix=""):
        manifest = one_tool(request, {"a": {}, "b": {}, "c": {}})
        return gateway.bridge(manifest, upstream.url + prefix).call(arguments)

    return call


@pytest.mark.parametrize(
    ("value", "segment"),
    [
        ("a/b", "a%2Fb"),
        ("a b", "a%20b"),
        ("a?x#y", "a%3Fx%23y"),
        ("%2e", "%252e"),
        ("é", "%C3%A9"),
        ("a..b", "a..b"),
        ("{b}", "%7Bb%7D"),
    ],
)
def test_a_path_value_is_one_segment(call, upstream, value, segment):
    call({"path": "/é/{a}:go"}, {"a": value, "b": "other"})
    assert upstream.last.target == f"/%C3%A9/{segment}:go"


@pytest.mark.parametrize("prefix", ["/v2", "/v2/"])
@pytest.mark.parametrize("path", ["/x", "/x/", "/"])
def test_the_path_follows_the_prefix(call, upstream, prefix, path):
    call({"path": path}, {}, prefix)
    assert upstream.last.target == f"/v2{path}"


@pytest.mark.parametrize(
    ("request_", "arguments", "says"),
    [
        ({"path": "/{a}"}, {}, "required"),
        ({"path": "/{a}"}, {"a": None}, "required"),
        ({"path": "/x{a}"}, {"a": ""}, "empty"),
        *(({"path": "/{a}"}, {"a": value}, "'..'") for value in (".", "..", "../x", "x/..", "x\\..\\y")),
        ({"path": "/.{a}"}, {"a": "."}, "'..'"),
        ({"path": "/{a}{b}"}, {"a": ".", "b": "./x"}, "'..'"),
        *(({"headers": {"A": "{a}"}}, {"a": f"x{c}B: 1"}, "control") for c in ("\r\n", "\n", "\0", "\x7f")),
        *(
            (request, {"a": value}, "list or an object")
            for value in ([1], {"x": 1})
            for request in (
                {"path": "/{a}"},
                {"query": {"q": "{a}"}},
                {"headers": {"A": "{a}"}},
                post(["x{a}"]),
            )
        ),
        (post({"q": "{a} {b}"}), {"a": 1}, "together with 'b'"),
        ({"method": "DELETE", "query": {"q": "{a} {b}"}}, {"a": 1}, "together with 'b'"),
        ({"method": "PUT", "headers": {"Q": "{a} {b}"}}, {"a": 1}, "together with 'b'"),
        (post("<a>{a}</a>", XML), {"a": "\x01"}, "control"),
    ],
)
def test_refused_values(call, upstream, request_, arguments, says):
    result = call(request_, arguments)
    assert result.is_error
    assert "'a'" in result.text
    assert says in result.text
    assert upstream.requests == []


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_a_read_tells_of_an_argument_that_it_had_to_drop(call, upstream, method):
    upstream.answer(b"")
    request = {"method": method, "query": {"q": "{a}-{b}", "c": "{c}"}, "headers": {"Q": "{a}-{b}-{c}"}}
    result = call(request, {"a": 1, "c": 2})
    assert (upstream.last.target, "q" in upstream.last.headers) == ("/?c=2", False)
    assert result.notes.count("left out") == 1
    assert "'a' only takes effect together with 'b'" in result.notes


@pytest.mark.parametrize(
    ("template", "arguments", "body"),
    [
        ({"x": "{a}", "y": "n={b}"}, {"a": [1, {"k": None}], "b": 2}, '{"x":[1,{"k":null}],"y":"n=2"}'),
        ({"x": "{a}", "y": "-{a}"}, {"a": "{b}", "b": 1}, '{"x":"{b}","y":"-{b}"}'),
        ({"x": "{a}", "y": "{a}{b}"}, {"a": 1}, '{"x":1}'),
        ({"x": ["{a}", "{b}", "-{c}"]}, {"b": 1}, '{"x":[null,1,null]}'),
        ({"x": {"y": {"z": "{a}"}}, "w": "{b}"}, {"b": 1}, '{"w":1}'),
        ({"x": {"y": "{a}"}}, {}, "{}"),
        ({"x": "{a}"}, {"a": {}}, '{"x":{}}'),
        ({"x": {}, "y": [], "z": None, "w": False}, {}, '{"x":{},"y":[],"z":null,"w":false}'),
        ([{"op": "add", "value": "{a}"}], {"a": "é"}, '[{"op":"add","value":"é"}]'),
    ],
)
def test_template_bodies(call, upstream, template, arguments, body):
    call(post(template), arguments)
    assert (upstream.last.body.decode(), upstream.last.headers["content-type"]) == (body, "application/json")


@pytest.mark.parametrize(
    ("request_", "body"),
    [
        (post({"x y": "{a}", "n": "{b}", "o": "{c}", "v": 1.5}, FORM), "x%20y=%3C%26%0D&n=1&n=2&v=1.5"),
        (SEND_ARGUMENTS | {"contentType": FORM}, "a=%3C%26%0D&b=1&b=2"),
        (post("<x>{a}</x>", XML), "<x>&lt;&amp;&#13;</x>"),
        (post("Say {a}", "text/plain"), "Say <&\r"),
    ],
)
def test_other_content_types(call, upstream, request_, body):
    call(request_, {"a": "<&\r", "b": [1, 2], "c": None})
    assert upstream.last.body.decode() == body
    assert upstream.last.headers["content-type"] == request_["contentType"]


def test_a_number_in_a_form_keeps_its_spelling(gateway, upstream):
    request = f'{{"method": "POST", "bodyMode": "template", "contentType": "{FORM}", "body": {{"v": 1.10}}}}'
    gateway.bridge(f'{{"tools": [{{"name": "t", "request": {request}}}]}}', upstream.url).call()
    assert upstream.last.body == b"v=1.10"


def test_multipart(call, upstream):
    call(post({"x": "{a}", "y": "{b}"}, MULTIPART), {"a": "é"})
    boundary = upstream.last.headers["content-type"].removeprefix(f"{MULTIPART}; boundary=")
    part = 'Content-Disposition: form-data; name="x"\r\n\r\né'
    assert upstream.last.body.decode() == f"--{boundary}\r\n{part}\r\n--{boundary}--\r\n"


def test_the_mode_none_sends_no_body(call, upstream):
    call({"method": "POST"}, {"a": 1})
    assert (upstream.last.body, "content-type" in upstream.last.headers) == (b"", False)


def test_the_selector_picks_a_variant_and_the_body_gets_what_is_left(gateway, upstream):
    variants = {
        "read": {"description": "Reads.", "path": "/r/{a}"},
        "write": SEND_ARGUMENTS
        | {"description": "Writes.", "path": "/w/{a}", "query": {"b": "{b}"}, "headers": {"C": "{c}"}},
    }
    properties = {"k": {"type": "string", "enum": list(variants)}, "a": {}, "b": {}, "c": {}, "d": {}}
    bridge = gateway.bridge(one_tool(None, properties, variantBy="k", variants=variants), upstream.url)

    assert """'k' is required: one of 'read', 'write'""" in bridge.call({"a": 1}).text
    assert "'k' must be one of" in bridge.call({"k": "READ", "a": 1}).text
    bridge.call({"k": "read", "a": 1})
    bridge.call({"k": "write", "a": 1, "b": 2, "c": 3, "d": 4})
    assert [(sent.method, sent.target, sent.body) for sent in upstream.requests] == [
        ("GET", "/r/1", b""),
        ("POST", "/w/1?b=2", b'{"d":4}'),
    ]
    (listed,) = bridge.rpc("tools/list")["tools"]
    assert listed["description"] == "A tool.\n\nValues of k:\n- read: Reads.\n- write: Writes."


def test_prompts(gateway, upstream):
    prompt = {
        "name": "p",
        "arguments": [{"name": "a", "required": True}, {"name": "b"}],
        "messages": [{"content": "{a}/{b}"}, {"role": "assistant", "content": "{a}" * 1000}],
    }
    bridge = gateway.bridge(one_tool({}) | {"prompts": [prompt]}, upstream.url)
    first, second = bridge.rpc("prompts/get", {"name": "p", "arguments": {"a": "{b}"}})["messages"]
    assert (first["role"], first["content"]["text"], second["role"]) == ("user", "{b}/", "assistant")
    assert "needs the argument 'a'" in bridge.post("prompts/get", {"name": "p"}).text
    assert "limit" in bridge.post("prompts/get", {"name": "p", "arguments": {"a": "x" * 20_000}}).text
