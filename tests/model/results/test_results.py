"""What a model gets for each kind of answer."""

import base64
import gzip
import zlib

import pytest

from tests.support.gateway import LEGACY, MODERN
from tests.support.methods import EVERY_METHOD, READS, WRITES

MB = 1024 * 1024
PNG = b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"


@pytest.fixture
def call(gateway, upstream):
    bridge = gateway.bridge(EVERY_METHOD, upstream.url)
    return lambda method="GET", **options: bridge.call(tool=method, **options)


@pytest.mark.parametrize("era", [LEGACY, MODERN])
def test_json_arrives_as_it_came(gateway, upstream, era):
    body = '{ "id": 123456789012345678901234567890,\r\n "n": 1.10, "n": "\\u00e9é" }\n'
    upstream.answer(body)
    result = gateway.bridge(EVERY_METHOD, upstream.url).rpc("tools/call", {"name": "GET"}, era=era)
    assert result["content"] == [{"type": "text", "text": body}]
    assert not result["isError"]
    assert "structuredContent" not in result


@pytest.mark.parametrize(
    ("content_type", "body", "text"),
    [
        ("text/plain", "é€😀".encode(), "é€😀"),
        ("text/csv; charset=ISO-8859-1", b"caf\xe9", "café"),
        ('text/html; Charset="Shift_JIS"', "日本".encode("shift_jis"), "日本"),
        ("application/json; charset=utf-16", '"é"'.encode("utf-16"), '"é"'),
        ("application/problem+json", b"{}", "{}"),
        ("APPLICATION/XML", b"<a/>", "<a/>"),
        ("application/x-ndjson", b"1\n2\n", "1\n2\n"),
        ("application/vnd.custom; charset=utf-8", b"words", "words"),
        (None, "é".encode(), "é"),
        ("text/plain", b"a\xffb", "a\ufffdb"),
        ("text/plain; charset=no-such", "é".encode(), "é"),
        # Python has codecs by these names, but they are no charsets of the web.
        ("text/plain; charset=base64", b"abcd", "abcd"),
        ("text/plain; charset=punycode", b"abcd", "abcd"),
        ("text/plain; charset=unicode_escape", rb"\ud800", r"\ud800"),
        ("text/plain; charset=utf-7", b"+2AA-", "+2AA-"),
    ],
)
def test_text_is_read_in_its_declared_charset(call, upstream, content_type, body, text):
    upstream.answer(body, headers={"Content-Type": content_type})
    assert call().content == [{"type": "text", "text": text}]


@pytest.mark.parametrize(("method", "status"), [("DELETE", 204), ("POST", 202), ("GET", 200)])
def test_no_body_is_a_success_with_the_status(call, upstream, method, status):
    upstream.answer(b"", status)
    result = call(method)
    assert not result.is_error
    assert f"HTTP {status}" in result.text


def test_head_is_a_success_with_the_status(call, upstream):
    headers = {"Content-Length": 5 * MB, "Content-Type": "image/png", "Content-Encoding": "gzip"}
    upstream.answer(b"", headers=headers)
    result = call("HEAD")
    assert not result.is_error
    assert "HTTP 200" in result.text


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        pytest.param("a" * MB, MB, id="at the cap"),
        pytest.param("a" * (MB + 1), MB, id="one over"),
        pytest.param("a" * (MB - 1) + "€", MB - 1, id="one byte of a character"),
        pytest.param("a" * (MB - 3) + "😀b", MB - 3, id="three bytes of a character"),
        pytest.param("a" * (MB - 3) + "€b", MB - 2, id="a character that just fits"),
    ],
)
def test_a_long_body_is_cut_on_a_character(call, upstream, body, kept):
    upstream.answer(body)
    result = call()
    assert not result.is_error
    assert (len(result.text), body.startswith(result.text)) == (kept, True)
    assert ("1 MB" in result.notes) == (kept < len(body))


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        pytest.param("gzip", gzip.compress(b"one two"), id="gzip"),
        pytest.param("GZIP", gzip.compress(b"one two"), id="upper case"),
        pytest.param("x-gzip", gzip.compress(b"one two"), id="x-gzip"),
        pytest.param("gzip", gzip.compress(b"one ") + gzip.compress(b"two"), id="two members"),
        pytest.param("gzip", gzip.compress(b"one two") + b"\n", id="a newline after it"),
        pytest.param("gzip", gzip.compress(b"one two") + b"<!-- cached -->", id="text after it"),
        pytest.param("gzip", gzip.compress(b"one ") + bytes(40_000) + gzip.compress(b"two"), id="padding"),
        pytest.param("deflate", zlib.compress(b"one two") + b"\r\n<!-- -->", id="text after deflate"),
        pytest.param("deflate", zlib.compress(b"one two", wbits=-15) + b"\n", id="after raw deflate"),
        pytest.param("deflate", zlib.compress(b"one two"), id="deflate"),
        pytest.param("deflate", zlib.compress(b"one two", wbits=-15), id="raw deflate"),
        pytest.param("identity", b"one two", id="identity"),
        pytest.param("UTF-8", b"one two", id="a charset by mistake"),
    ],
)
def test_a_compressed_body_is_decompressed(call, upstream, encoding, body):
    upstream.answer(body, headers={"Content-Encoding": encoding})
    assert call().content == [{"type": "text", "text": "one two"}]


@pytest.mark.parametrize("size", [MB, MB + 1, 20 * MB])
def test_the_cap_counts_decompressed_bytes(call, upstream, size):
    upstream.answer(gzip.compress(b"a" * size), headers={"Content-Encoding": "gzip"})
    result = call()
    assert (len(result.text), "1 MB" in result.notes) == (MB, size > MB)


@pytest.mark.parametrize(
    ("declared", "body", "media_type"),
    [
        ("image/png", PNG, "image/png"),
        ("image/jpeg", b"\xff\xd8\xff\xe0\x00\x10JFIF", "image/jpeg"),
        ("image/gif", b"GIF89a\x01\x00", "image/gif"),
        ("image/webp", b"RIFF\n\x00\x00\x00WEBPVP8 ", "image/webp"),
        ("image/jpeg", PNG, "image/png"),
        ("image/png; charset=latin-1", PNG, "image/png"),
        ("application/octet-stream", PNG, "image/png"),
        (None, PNG, "image/png"),
    ],
)
def test_an_image_is_an_image_block(call, upstream, declared, body, media_type):
    upstream.answer(body, headers={"Content-Type": declared})
    data = base64.b64encode(body).decode()
    assert call().content == [{"type": "image", "mimeType": media_type, "data": data}]


@pytest.mark.parametrize(
    ("content_type", "body", "status"),
    [
        pytest.param("application/zip", b"PK\x03\x04\x00\x00\x00\x00\n\xe2\xe3", 200, id="an archive"),
        pytest.param("image/png", b"\x00\x01", 200, id="no image after all"),
        pytest.param("image/png", PNG + bytes(MB), 200, id="an image over the cap"),
        pytest.param("image/png", PNG, 206, id="part of an image"),
        pytest.param("application/zip", b"PK\x03\x04\x00", 500, id="an error"),
    ],
)
def test_other_binary_is_told_by_type_and_size(call, upstream, content_type, body, status):
    upstream.answer(body, status, {"Content-Type": content_type})
    result = call()
    assert [block["type"] for block in result.content] == ["text"]
    assert f"{content_type}, {len(body)} bytes" in result.text
    assert result.is_error == (status == 500)


@pytest.mark.parametrize(
    ("method", "status"), list(zip(READS + WRITES, [301, 302, 303, 307, 308, 302], strict=True))
)
def test_a_redirect_is_an_error_and_is_not_followed(call, upstream, method, status):
    upstream.answer(b"", status, {"Location": f"{upstream.url}/moved"})
    result = call(method)
    assert result.is_error
    assert f"HTTP {status}" in result.text
    assert f"{upstream.url}/moved" in result.text
    assert ("may have happened" in result.text) == (method in WRITES)
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(("status", "retry_after"), [(401, None), (404, None), (429, "7"), (503, "120")])
def test_a_failure_has_the_status_the_body_and_retry_after(call, upstream, status, retry_after):
    upstream.answer('{"error": "no"}', status, {"Retry-After": retry_after})
    result = call()
    assert result.is_error
    assert result.text.startswith(f"HTTP {status}")
    assert result.text.endswith('{"error": "no"}')
    assert (f"Retry-After: {retry_after}" in result.text) == bool(retry_after)
    assert len(upstream.requests) == 1


def test_location_and_paging_headers_follow_in_a_block_of_their_own(call, upstream):
    headers = {"Location": "/x/7", "Link": "</1>; rel=prev", "link": "</3>; rel=next", "x-total-count": 41}
    upstream.answer("[]", 201, headers | {"Set-Cookie": "a=b", "Server": "hidden"})
    assert [block["text"] for block in call("POST").content] == [
        "[]",
        "Location: /x/7\nLink: </1>; rel=prev, </3>; rel=next\nX-Total-Count: 41",
    ]


def test_bytes_that_are_no_utf8_in_the_head_do_no_harm(call, upstream):
    answer = (
        b"HTTP/1.1 404 Non trouv\xe9\r\nLink: </\xe9>\r\nContent-Type: text/plain; charset=\xe9\r\n"
        b"Content-Length: 2\r\n\r\nno"
    )
    upstream.behave(lambda received, connection: connection.sendall(answer))
    assert call().text == "HTTP 404 Non trouv?\nLink: </\ufffd>\n\nno"


@pytest.mark.parametrize("method", ["GET", "PUT"])
def test_not_modified_is_neither_a_redirect_nor_an_error(call, upstream, method):
    upstream.answer(b"", 304, {"Content-Encoding": "gzip"})
    result = call(method)
    assert (result.is_error, result.text) == (False, "HTTP 304 Not Modified, with no body.")


def test_a_3xx_that_leads_nowhere_shows_its_body(call, upstream):
    upstream.answer('["a.json", "a.xml"]', 300)
    result = call()
    assert (result.is_error, result.text) == (True, 'HTTP 300 Multiple Choices\n\n["a.json", "a.xml"]')
