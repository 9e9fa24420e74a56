"""Requests past a limit, or malformed, get a refusal and leave no trace."""

import json
import socket

import pytest

from tests.support.gateway import MODERN, assert_no_traceback, eventually, one_tool

MB = 1024 * 1024
META = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}


@pytest.fixture
def bridge(gateway, upstream):
    return gateway.bridge(one_tool({"method": "POST", "bodyMode": "arguments"}), upstream.url)


def headers_for(bridge, era):
    return {
        "Authorization": f"Bearer {bridge.key}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": era,
        "Mcp-Method": "tools/call",
        "Mcp-Name": "t",
    }


def send(bridge, era, content, method="POST", headers=None):
    headers = headers_for(bridge, era) | (headers or {})
    return bridge.gateway.http.request(method, bridge.url, content=content, headers=headers)


def call_with(arguments, era, id="1"):
    """The arguments and the id are JSON text, so that they can be anything."""
    meta = json.dumps(META if era == MODERN else {})
    params = f'{{"name": "t", "_meta": {meta}, "arguments": {arguments}}}'
    return f'{{"jsonrpc": "2.0", "id": {id}, "method": "tools/call", "params": {params}}}'.encode()


def opened(bridge, era, length):
    """A connection on which only the head of a request has been sent."""
    address = bridge.gateway.http.base_url
    connection = socket.create_connection((address.host, address.port), timeout=30)
    headers = headers_for(bridge, era) | {"Host": "localhost", "Content-Length": length}
    lines = [
        f"POST /api-mcp/{bridge.slug} HTTP/1.1",
        *(f"{name}: {value}" for name, value in headers.items()),
    ]
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    return connection


def test_a_request_of_4_mb_is_served(bridge, upstream, era):
    text = "a" * (4 * MB - len(call_with('{"a": ""}', era)))
    assert not send(bridge, era, call_with(f'{{"a": "{text}"}}', era)).json()["result"]["isError"]
    assert len(upstream.last.json["a"]) == len(text)


@pytest.mark.parametrize("is_chunked", [False, True])
def test_one_byte_more_is_refused_by_name(bridge, upstream, era, is_chunked):
    body = call_with("{}", era).ljust(4 * MB + 1)
    response = send(bridge, era, iter([body]) if is_chunked else body)
    assert (response.status_code, "4 MB" in response.text) == (413, True)
    assert not upstream.requests


def test_a_declared_excess_is_refused_before_the_body_comes(bridge, era):
    with opened(bridge, era, 10**12) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_length_of_thousands_of_digits_is_no_server_error(bridge, era):
    with opened(bridge, era, "0" * 5000 + "1") as connection:
        connection.sendall(b"x")
        assert connection.recv(10) == b"HTTP/1.1 4"


@pytest.mark.parametrize("depth", [100, 101, 190, 199, 250, 100_000])
def test_nesting_past_100_is_refused_by_name(bridge, upstream, era, depth):
    response = send(bridge, era, call_with('{"a":' * depth + "1" + "}" * depth, era))
    assert response.status_code in (200, 400)
    assert ("100" in response.text) == (not upstream.requests) == (depth > 100)


def test_malformed_requests_are_refused_and_not_logged(gateway, bridge, upstream, era):
    bodies = [
        *(b"", b"{", b"null", b"7", b'"private"', b"[]", b"{}", b"\xff\xfe", b'{"private": "\xff"}'),
        b"[" + call_with("{}", era) + b"]",
        b'{"jsonrpc": "1.0", "id": 1, "method": "tools/call"}',
        b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call"}',
        b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": ["private"]}',
        b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": ["private"]}}',
        b'{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": "private"}}',
        b'{"jsonrpc": "2.0", "id": 1, "method": "no/such"}',
        b'{"jsonrpc": "2.0", "id": 1, "method": 5}',
        *(call_with(arguments, era) for arguments in ('["private"]', '"private"', "5")),
        *(
            call_with(f'{{"private": {value}}}', era)
            for value in ("NaN", "-Infinity", "1e999", '"\\ud800"', "9" * 5000)
        ),
        *(call_with("{}", era, id) for id in ("{}", "1.5", "true", '"\\ud800"')),
    ]
    logged = len(gateway.log)
    for body in bodies:
        response = send(bridge, era, body)
        assert response.status_code < 500, body
        answer = response.json()
        assert answer["result"]["isError"] if "result" in answer else answer["error"]["code"] != -32603, body
    assert not upstream.requests
    assert "private" not in gateway.log[logged:]
    assert_no_traceback(gateway.log[logged:])


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        *((method, {}, 405) for method in ("GET", "DELETE", "PUT", "OPTIONS")),
        ("POST", {"Accept": "text/html"}, 406),
        ("POST", {"Content-Type": "text/plain"}, 400),
        ("POST", {"MCP-Protocol-Version": "1999-01-01"}, 400),
        ("POST", {"MCP-Protocol-Version": b"\xff"}, 400),
    ],
)
def test_wrong_methods_and_headers_are_refused(bridge, upstream, era, method, headers, status):
    assert send(bridge, era, call_with("{}", era), method, headers).status_code == status
    assert not upstream.requests


def test_a_caller_that_leaves_halfway_through_its_request_sends_nothing(gateway, bridge, upstream, era):
    body = call_with("{}", era)
    with opened(bridge, era, len(body) + 1) as connection:
        connection.sendall(body)
    bridge.call({"second": True})
    assert [found.json for found in upstream.requests] == [{"second": True}]
    assert_no_traceback(gateway.log)


def test_a_key_revoked_while_the_body_arrives_is_refused(gateway, bridge, upstream, era):
    body, keys = call_with("{}", era), f"/bridges/{bridge.slug}/keys"
    with opened(bridge, era, len(body)) as connection:
        gateway.admin.delete(f"{keys}/{gateway.admin.get(keys).json()['keys'][0]['id']}")
        connection.sendall(body)
        assert connection.recv(12) == b"HTTP/1.1 401"


def test_a_caller_that_hangs_up_ends_its_call(gateway, bridge, upstream):
    upstream.behave(lambda received, connection: None)
    body = call_with("{}", MODERN)
    with opened(bridge, MODERN, len(body)) as connection:
        connection.sendall(body)
        eventually(lambda: upstream.requests)
    [call] = eventually(lambda: gateway.admin.get("/calls", params={"bridge": bridge.slug}).json()["calls"])
    assert call["outcome"] == "cancelled"
    eventually(lambda: upstream.connections[0].fileno() == -1)
