"""What is wrong before a request reaches the application. Bad bodies are in tests/server/mcp."""

import socket
from contextlib import suppress

import pytest

from tests.support.gateway import one_tool
from tests.support.raw_http import call_bytes, dial, rest_of

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = b"POST /admin/api/convert HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"

REQUESTS = {
    "headers just under the limit": (HEALTH + b"Connection: close\r\nX: " + b"a" * 65_000 + b"\r\n\r\n", 200),
    "one long header": (HEALTH + b"X: " + b"a" * 66_000 + b"\r\n\r\n", 431),
    "a header with no end": (HEALTH + b"X: " + b"a" * 66_000, 431),
    "many headers": (HEALTH + b"X: a\r\n" * 12_000 + b"\r\n", 431),
    "a URL with no end": (b"GET /" + b"a" * 66_000, 431),
    "a TLS greeting": (b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03", 400),
    "two lengths": (HEALTH + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n", 400),
    "a length and chunks": (HEALTH + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
    "a bad chunk": (CHUNKED + b"zz\r\n", 400),
    "a path of other bytes": (b"GET /\xff HTTP/1.1\r\nHost: localhost\r\n\r\n", 400),
    "no path": (b"GET http://localhost HTTP/1.1\r\nHost: localhost\r\n\r\n", 400),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_is_answered_and_its_connection_closed(gateway, name):
    request, status = REQUESTS[name]
    assert rest_of(dial(gateway, request)).startswith(b"HTTP/1.1 %d" % status)


def test_pipelined_requests_are_served_up_to_a_limit(gateway):
    def answers(count):
        requests = (HEALTH + b"\r\n") * (count - 1) + HEALTH + b"Connection: close\r\n\r\n"
        return rest_of(dial(gateway, requests)).count(b"HTTP/1.1 200")

    assert answers(20) == 20
    assert answers(1000) < 1000


def test_slow_senders_are_cut_off_and_a_slow_call_is_not(gateway, upstream, release):
    bridge = gateway.bridge(one_tool({"method": "GET", "path": "/one"}), upstream.url)
    patient = dial(gateway, call_bytes(bridge))
    slow = [
        (dial(gateway, HEALTH), 408),
        (dial(gateway, call_bytes(bridge)[:-1]), 408),
        (dial(gateway, CHUNKED), 401),
    ]
    # A body that was refused unread, and goes on.
    slow[2][0].recv(1, socket.MSG_PEEK)
    slow[2][0].sendall(b"1\r\na\r\n")
    with dial(gateway, HEALTH + b"X: ") as dripping:
        dripping.settimeout(0.5)
        answer = b""
        for _ in range(120):
            with suppress(TimeoutError):
                dripping.sendall(b"a")
                answer = dripping.recv(12)
                break
    assert answer == b"HTTP/1.1 408"
    for connection, status in slow:
        assert rest_of(connection).startswith(b"HTTP/1.1 %d" % status)
    release.set()
    assert b'"isError":false' in rest_of(patient)
