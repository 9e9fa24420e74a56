"""Whatever a value holds, it fills its own place in the request and nothing else."""

import base64
import email
import posixpath
import re
from urllib.parse import parse_qsl, unquote
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.model.manifest.building import FORM, MULTIPART, XML, parts_of, post, styled
from tests.support.gateway import one_tool

PIECES = [
    *",|[]./\\?#&=;%@:+ \"'<>{}\r\n\t\0é",
    "..",
    "%2e",
    "%2F",
    "//h",
    "\r\nX: 1",
    "\r\n\r\n--",
    "]]>",
    "{b}",
]
VALUES = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=5).map("".join)
FIELDS = {"x": "{a}", "y": "<{b}>"}


def json_fields(sent):
    return list(sent.json.items())


def form_fields(sent):
    return parse_qsl(sent.body.decode(), keep_blank_values=True, strict_parsing=True)


def multipart_fields(sent):
    head = f"Content-Type: {sent.headers['content-type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + sent.body).get_payload()
    assert all(part.keys() == ["Content-Disposition"] for part in parts)
    return [
        (part.get_param("name", header="Content-Disposition"), part.get_payload(decode=True).decode())
        for part in parts
    ]


def xml_fields(sent):
    root = ElementTree.fromstring(sent.body)
    assert len(root) == 0
    return [*root.attrib.items(), (root.tag, root.text)]


def for_any_values(gateway, upstream, request, may_refuse, check, arguments=lambda a, b: {"a": a, "b": b}):
    properties = {"a": {}, "b": {}, "file": {"type": "string", "contentEncoding": "base64"}}
    bridge = gateway.bridge(one_tool(request, properties, version=2), f"{upstream.url}/v2")

    @settings(max_examples=80)
    @given(VALUES, VALUES)
    def run(a, b):
        upstream.requests.clear()
        result = bridge.call(arguments(a, b))
        assert len(upstream.requests) == (0 if result.is_error else 1)
        if result.is_error:
            assert may_refuse(a, b), result.text
        else:
            check(upstream.last, a, b)

    run()


def has_control(a, b):
    return re.search("[\x00-\x1f\x7f-\x9f\ufffe\uffff]", a + b)


def test_a_path_stays_under_its_prefix(gateway, upstream):
    def check(sent, a, b):
        assert re.fullmatch(r"[\w.~%/-]+", sent.target, re.ASCII)
        assert [unquote(part) for part in sent.target.split("/")] == ["", "v2", "x", a, a + b, "y"]
        assert posixpath.normpath(unquote(sent.target).replace("\\", "/")).startswith("/v2/x/")

    request = {"path": "/x/{a}/{a}{b}/y"}
    for_any_values(gateway, upstream, request, lambda a, b: a in ("", ".") or not b or ".." in a + b, check)


def test_a_query_gains_no_parameter(gateway, upstream):
    def check(sent, a, b):
        path, query = sent.target.split("?")
        assert (path, "#" in query) == ("/v2/", False)
        assert parse_qsl(query, keep_blank_values=True) == [("x", a), ("y", f"<{b}>")]

    for_any_values(gateway, upstream, {"query": FIELDS}, lambda a, b: False, check)


def test_a_request_gains_no_header(gateway, upstream):
    def check(sent, a, b):
        usual = ("Host", "User-Agent", "Accept", "Accept-Encoding")
        assert [line for line in sent.header_lines if line[0] not in usual] == [
            ("x", a.strip(" ")),
            ("y", f"<{b}>"),
        ]
        assert upstream.url == f"http://{sent.headers['host']}"

    for_any_values(gateway, upstream, {"headers": FIELDS}, has_control, check)


@pytest.mark.parametrize(
    ("request_", "fields"),
    [
        (post(FIELDS), json_fields),
        (post(FIELDS, FORM), form_fields),
        (post(FIELDS, MULTIPART), multipart_fields),
        (post("<y x='{a}'>&lt;{b}&gt;</y>", XML), xml_fields),
    ],
)
def test_a_body_keeps_its_structure(gateway, upstream, request_, fields):
    def check(sent, a, b):
        assert fields(sent) == [("x", a), ("y", f"<{b}>")]

    for_any_values(
        gateway, upstream, request_, lambda a, b: fields is xml_fields and has_control(a, b), check
    )


def test_a_path_with_slashes_stays_under_its_prefix(gateway, upstream):
    def check(sent, a, b):
        assert re.fullmatch(r"[\w.~%/-]+", sent.target, re.ASCII)
        assert [unquote(part) for part in sent.target.split("/")] == f"/v2/x/{a}/{b}/y".split("/")
        assert posixpath.normpath(sent.target) == sent.target
        assert posixpath.normpath(unquote(sent.target).replace("\\", "/")).startswith("/v2/x/")

    def may_refuse(a, b):
        return {"", "."} & {*a.split("/"), *b.split("/")} or ".." in a + b

    for_any_values(gateway, upstream, {"path": "/x/{+a}/{+b}/y"}, may_refuse, check)


@pytest.mark.parametrize(
    ("style", "separator"), [("form", ","), ("spaceDelimited", "%20"), ("pipeDelimited", "%7C")]
)
def test_joined_items_can_be_told_apart(gateway, upstream, style, separator):
    def check(sent, a, b):
        for text in (sent.target.removeprefix("/v2/?"), sent.body.decode()):
            name, items = text.split("=")
            assert (name, [unquote(item) for item in items.split(separator)]) == ("x", [a, b])

    def may_refuse(a, b):
        return style != "form" and unquote(separator) in a + b

    joined = {"style": style, "explode": False}
    request = post({"x": "{a}"}, FORM, encoding={"x": joined}, query={"x": styled(**joined)})
    for_any_values(gateway, upstream, request, may_refuse, check, lambda a, b: {"a": [a, b]})


@pytest.mark.parametrize(
    ("style", "name", "bad_key"),
    [("deepObject", "x[{}]", r"\A\Z|[][]"), ("form", "{}", r"(?i)\A[xy](\[|\Z)")],
)
def test_an_object_overrides_no_parameter(gateway, upstream, style, name, bad_key):
    def check(sent, a, b):
        query = sent.target.removeprefix("/v2/?")
        assert parse_qsl(query, keep_blank_values=True) == [(name.format(a), b), ("y", "1")]

    request = {"query": {"x": styled(style=style), "y": 1}}
    for_any_values(
        gateway, upstream, request, lambda a, b: re.search(bad_key, a), check, lambda a, b: {"a": {a: b}}
    )


def test_a_list_in_a_header_gains_no_item(gateway, upstream):
    def check(sent, a, b):
        assert len(sent.header_lines) == 5
        assert sent.headers["x"].split(",") == ["<", a, b, ">"]

    def may_refuse(a, b):
        return has_control(a, b) or "," in a + b

    request = {"headers": {"x": styled()}}
    for_any_values(gateway, upstream, request, may_refuse, check, lambda a, b: {"a": ["<", a, b, ">"]})


def in_base64(text):
    return base64.b64encode(text.encode()).decode()


def as_quoted(name):
    return re.sub(r'["\\\r\n]', lambda found: f"%{ord(found[0]):02X}", name)


@pytest.mark.parametrize(
    ("content_type", "value", "arrived"),
    [
        ("application/json", lambda a, b: {a: [b]}, lambda sent, a, b: sent.json == {a: [b]}),
        (FORM, lambda a, b: {a: b}, lambda sent, a, b: form_fields(sent) == [(a, b)]),
        (
            MULTIPART,
            lambda a, b: {a: b},
            lambda sent, a, b: parts_of(sent) == [(as_quoted(a), None, None, b.encode())],
        ),
        ("text/plain", lambda a, b: a + b, lambda sent, a, b: sent.body.decode() == a + b),
        ("image/png", lambda a, b: in_base64(a + b), lambda sent, a, b: sent.body.decode() == a + b),
    ],
)
def test_a_whole_body_arrives_intact(gateway, upstream, content_type, value, arrived):
    def check(sent, a, b):
        assert arrived(sent, a, b)

    request = post("{a}", content_type)
    for_any_values(gateway, upstream, request, lambda a, b: False, check, lambda a, b: {"a": value(a, b)})


def test_a_file_and_its_name_stay_in_their_part(gateway, upstream):
    def check(sent, a, b):
        file = ("f", f"{as_quoted(a)}.png", "image/png", b.encode())
        assert parts_of(sent) == [file, ("y", None, None, b"1")]

    def arguments(a, b):
        return {"a": a, "file": in_base64(b)}

    request = post({"f": "{file}", "y": 1}, MULTIPART, encoding={"f": {"filename": "{a}.png"}})
    for_any_values(gateway, upstream, request, lambda a, b: has_control(a, ""), check, arguments)
