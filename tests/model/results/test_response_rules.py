"""A manifest's `response`: its defaults, and the kinds of answer that it tells apart."""

import base64
import json
import zlib

import pytest

from tests.support.gateway import one_tool
from tests.support.upstream import http_answer

SECRET = "s3cret-value-0123456789"
ROW = json.dumps({"id": 1, "user": {"login": "a", "email": "a@example.com"}, "secret_note": "n"})


@pytest.fixture
def serve(gateway, upstream):
    def serve(default=None, request=None, properties=None, **own):
        manifest = one_tool(request or {}, properties, version=2, response=own or None) | {
            "response": default
        }
        return gateway.bridge(manifest, upstream.url, credentials=[{"kind": "bearer", "secret": SECRET}])

    return serve


def test_a_tools_own_fields_win_over_the_default_one_by_one(serve, upstream):
    upstream.answer(f"[{ROW},{ROW}]")
    assert (
        serve({"fields": ["id"], "maxItems": 1}, fields=["user.login"]).call().text
        == '[{"user":{"login":"a"}}]'
    )
    assert json.loads(serve({"fields": ["id"]}, fields=[]).call().text) == [json.loads(ROW)] * 2


def test_a_model_selects_within_what_the_manifest_keeps(serve, upstream):
    request = {"method": "POST", "bodyMode": "arguments"}
    bridge = serve({"selectable": True}, request, {"q": "string"}, fields=["id", "user"])
    assert list(bridge.rpc("tools/list")["tools"][0]["inputSchema"]["properties"]) == ["q", "result_fields"]
    upstream.answer(ROW)
    result = bridge.call({"q": "x", "result_fields": ["user.login", "secret_note"]})
    assert (result.text, upstream.last.json) == ('{"user":{"login":"a"}}', {"q": "x"})
    assert "matches 'secret_note'. It has 'id', 'user'" in result.notes
    for nothing in (None, []):
        assert list(json.loads(bridge.call({"result_fields": nothing}).text)) == ["id", "user"]
    assert "result_fields" in bridge.call({"result_fields": [{}]}).text
    assert len(upstream.requests) == 3


@pytest.mark.parametrize(
    ("test", "body", "is_error"),
    [
        ("errors", '{"data":{"id":1},"errors":[{"message":"why"}]}', True),
        ("errors", '{"data":{"id":1},"errors":[]}', False),
        ("ok == `false`", '{"ok":false,"error":"why"}', True),
        ("ok == `false`", '{"ok":true}', False),
        ("length(errors) > `0`", '{"data":{}}', False),
        ("errors", "not JSON", False),
    ],
)
def test_an_error_within_a_success(gateway, serve, upstream, test, body, is_error):
    bridge = serve({"errorWhen": test}, fields=["data"])
    upstream.answer(body)
    result = bridge.call()
    assert (result.is_error, "why" in result.text) == (is_error, is_error)
    outcome = "upstream_error" if is_error else "ok"
    (logged,) = gateway.admin.get("/calls", params={"bridge": bridge.slug}).json()["calls"]
    assert (logged["outcome"], logged["status"]) == (outcome, 200)


def test_named_headers_and_the_etag_are_shown(serve, upstream):
    upstream.answer(b"", 202, {"operation-location": f"/jobs/1?key={SECRET}", "ETag": '"v1"', "Server": "x"})
    notes = serve(headers=["Operation-Location"]).call().notes
    assert notes == 'Operation-Location: /jobs/1?key=[redacted]\nETag: "v1"'


@pytest.mark.parametrize(
    ("response", "says"),
    [
        ({"errorWhen": "ok == false)"}, "not valid JMESPath"),
        ({"errorWhen": "lenght(errors)"}, "'length'"),
        ({"headers": ["X Y"]}, "no header's name"),
        ({"headers": ["Set-Cookie"]}, "credential"),
        ({"streamSeconds": 0}, "at least 0.1"),
        ({"streamSeconds": "1"}, "a number"),
        ({"selectable": True}, "adds an argument of this name"),
    ],
)
def test_a_bad_response_is_refused(gateway, upstream, response, says):
    manifest = one_tool({"query": {"f": "{result_fields}"}}, {"result_fields": "string"}, version=2)
    refusal = gateway.put_manifest("bad", manifest | {"response": response}, gateway.put_route(upstream.url))
    assert says in refusal.text


@pytest.mark.parametrize(
    ("declared", "body", "era", "kind", "media_type"),
    [
        ("application/pdf", b"%PDF-1.4\nplain", "2026-07-28", "resource", "application/pdf"),
        ("application/octet-stream", b"%PDF-1.7\n\xff", "2025-11-25", "resource", "application/pdf"),
        ("application/pdf", b"\r\n%PDF-1.7\n\xff", "2025-11-25", "resource", "application/pdf"),
        ("audio/x-wav", b"RIFF\x24\0\0\0WAVEfmt ", "2026-07-28", "audio", "audio/wav"),
        ("audio/ogg", b"OggS\0\x02", "2025-03-26", "audio", "audio/ogg"),
        ("audio/ogg", b"OggS\0\x02", "2024-11-05", "resource", "audio/ogg"),
    ],
)
def test_a_pdf_and_a_sound(serve, upstream, declared, body, era, kind, media_type):
    upstream.answer(body, headers={"Content-Type": declared})
    bridge = serve()
    (block,) = bridge.call(era=era).content
    file = block.get("resource", block)
    assert (block["type"], file["mimeType"]) == (kind, media_type)
    assert base64.b64decode(file.get("blob") or file["data"]) == body
    upstream.answer(body + SECRET.encode(), headers={"Content-Type": declared})
    assert "cannot be shown" in bridge.call(era=era).text


@pytest.mark.parametrize("declared", ["application/octet-stream", "image/png", "audio/x-mpegurl", "x/y"])
def test_text_is_text_whatever_its_type_says(serve, upstream, declared):
    upstream.answer(f"\x1b[1mé {SECRET}\n", headers={"Content-Type": declared})
    assert serve().call().text == "\x1b[1mé [redacted]\n"


@pytest.mark.parametrize("is_compressed", [False, True])
def test_an_open_stream_gives_its_whole_events(serve, upstream, is_compressed):
    events = f"data: one\n\ndata: two\r\n\r\ndata: {SECRET[:12]}".encode()
    headers = {"Content-Type": "text/event-stream", "Content-Length": None}
    if is_compressed:
        packer, headers["Content-Encoding"] = zlib.compressobj(), "deflate"
        events = packer.compress(events) + packer.flush(zlib.Z_SYNC_FLUSH)
    upstream.answer(events, headers=headers)
    bridge = serve(streamSeconds=0.3)
    result = bridge.call()
    assert (result.text, result.is_error) == ("data: one\n\ndata: two\r\n\r\n", False)
    assert "still open after 0.3 s" in result.notes
    upstream.behave(
        lambda _, connection: connection.sendall(
            http_answer("data: all", headers={"Content-Type": "text/event-stream"})
        )
    )
    assert (bridge.call().text, len(upstream.connections)) == ("data: all", 2)


def test_a_variant_has_rules_of_its_own(gateway, upstream):
    variants = {"1": {"response": {"fields": ["id"], "maxChars": 999}}, "user": {}}
    schema = {"part": {"type": "string", "enum": list(variants)}}
    manifest = one_tool(
        None, schema, version=2, variantBy="part", variants=variants, response={"fields": ["user.login"]}
    )
    bridge = gateway.bridge(manifest, upstream.url)
    upstream.answer(ROW)
    assert [bridge.call({"part": part}).text for part in (1, "user")] == [
        '{"id":1}',
        '{"user":{"login":"a"}}',
    ]
    assert [tool["name"] for tool in bridge.rpc("tools/list")["tools"]] == ["t", "read_result"]
