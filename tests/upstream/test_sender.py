"""One request a call, and a bounded wait for whatever an upstream does with it."""

import gzip
import json
import socket
import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.gateway import LEGACY, MODERN, eventually, one_tool
from tests.support.methods import EVERY_METHOD, READS, WRITES
from tests.support.upstream import http_answer

MB = 1024 * 1024
ZIPPED = gzip.compress(json.dumps(list(range(1000))).encode())


@pytest.fixture
def bridge(gateway, upstream):
    return gateway.bridge(EVERY_METHOD, upstream.url)


def close(received, connection):
    return False


def reset(received, connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    return False


def succeed(received, connection):
    connection.sendall(http_answer(b""))


def test_each_call_is_one_request_on_the_same_connection(bridge, upstream):
    upstream.behave(succeed)
    for method in READS + WRITES:
        assert not bridge.call(tool=method).is_error
    assert [(found.method, found.connection) for found in upstream.requests] == [
        (method, 0) for method in READS + WRITES
    ]


def test_a_compressed_answer_leaves_its_connection_in_the_pool(bridge, upstream):
    upstream.answer(ZIPPED, headers={"Content-Encoding": "gzip"})
    assert bridge.call(tool="GET") == bridge.call(tool="GET")
    assert len(upstream.connections) == 1


def test_calls_do_not_wait_for_each_other(bridge, upstream):
    everyone = threading.Barrier(12, timeout=30)

    def answer_once_all_have_come(received, connection):
        everyone.wait()
        succeed(received, connection)

    upstream.behave(answer_once_all_have_come)
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(lambda _: bridge.call(tool="GET").is_error, range(12))) == [False] * 12


@pytest.mark.parametrize("drop", [close, reset])
@pytest.mark.parametrize("method", READS + WRITES)
def test_only_a_read_is_repeated_on_a_stale_connection(bridge, upstream, method, drop):
    bridge.call(tool="GET")
    upstream.behave(
        lambda received, connection: (succeed if received.connection else drop)(received, connection)
    )
    result = bridge.call(tool=method)
    assert [found.connection for found in upstream.requests[1:]] == ([0, 1] if method in READS else [0])
    assert result.is_error == ("may have happened" in result.text) == (method in WRITES)


@pytest.mark.parametrize("mark", [{"idempotent": False}, {"destructive": True}], ids=min)
def test_a_get_that_writes_is_not_repeated(gateway, upstream, mark):
    bridge = gateway.bridge(one_tool({"path": "/logout"}, version=2, **mark), upstream.url)
    bridge.call()
    upstream.behave(close)
    assert "may have happened" in bridge.call().text
    assert len(upstream.requests) == 2


@pytest.mark.parametrize(("is_pooled", "attempts"), [(False, 1), (True, 2)])
def test_a_read_is_repeated_at_most_once_and_never_after_a_new_connection(
    bridge, upstream, is_pooled, attempts
):
    if is_pooled:
        bridge.call(tool="GET")
        upstream.requests.clear()
    upstream.behave(close)
    result = bridge.call(tool="GET")
    assert result.is_error
    assert "closed or reset" in result.text
    assert len(upstream.requests) == attempts


def test_a_write_goes_through_after_the_upstream_closed_an_idle_connection(bridge, upstream):
    bridge.call(tool="GET")
    upstream.connections[0].shutdown(socket.SHUT_WR)
    eventually(lambda: upstream.connections[0].fileno() == -1)
    assert not bridge.call(tool="POST").is_error
    assert [found.method for found in upstream.requests] == ["GET", "POST"]


@pytest.mark.parametrize("era", [LEGACY, MODERN])
def test_no_cookie_is_kept_and_no_header_of_the_caller_goes_upstream(bridge, upstream, era):
    upstream.answer(headers={"Set-Cookie": "session=kept; Path=/"})
    names = ["Cookie", "User-Agent", "X-Proxy-Key", "X-Forwarded-For", "Traceparent", "Accept-Language"]
    for _ in range(2):
        bridge.call(tool="GET", era=era, headers=dict.fromkeys(names, "caller"))
    assert set(upstream.last.headers) == {"host", "user-agent", "accept", "accept-encoding"}
    assert upstream.last.headers["user-agent"].startswith("RavensPort/")
    assert upstream.last.headers["host"] == upstream.url.removeprefix("http://")


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize(
    ("start", "drip", "stage"),
    [
        pytest.param(b"", b"", "answer", id="hangs"),
        pytest.param(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a", "answer", id="drips its head"),
        pytest.param(b"", b"HTTP/1.1 102 Processing\r\n\r\n", "answer", id="is always processing"),
        pytest.param(b"HTTP/1.1 200 OK\r\n\r\n", b"a", "finish its answer", id="drips its body"),
    ],
)
def test_one_deadline_covers_the_whole_exchange(gateway, upstream, method, start, drip, stage):
    def stall(received, connection):
        connection.sendall(start)
        while not upstream.stopped.wait(0.02):
            connection.sendall(drip)

    upstream.behave(stall)
    result = gateway.bridge(EVERY_METHOD, upstream.url, timeout_s=0.4).call(tool=method)
    assert result.is_error
    assert f"did not {stage} within 0.4 s" in result.text
    assert ("may have happened" in result.text) == (method == "POST")
    assert len(upstream.requests) == 1


def test_a_late_answer_is_not_taken_for_the_next_one(gateway, upstream):
    bridge = gateway.bridge(EVERY_METHOD, upstream.url, timeout_s=0.4)
    upstream.behave(lambda received, connection: None)
    assert bridge.call(tool="GET").is_error
    upstream.answer("second")
    assert bridge.call(tool="GET").text == "second"
    assert upstream.last.connection == 1


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        pytest.param(http_answer("half", headers={"Content-Length": 8}), "broke off", id="short body"),
        pytest.param(
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n", "broke off", id="short chunks"
        ),
        pytest.param(
            http_answer(ZIPPED[:900], headers={"Content-Encoding": "gzip"}), "broke off", id="short gzip"
        ),
        pytest.param(
            http_answer(ZIPPED + ZIPPED[:1], headers={"Content-Encoding": "gzip"}),
            "broke off",
            id="short member",
        ),
        pytest.param(http_answer("not gzip", headers={"Content-Encoding": "gzip"}), "corrupt", id="not gzip"),
        pytest.param(
            http_answer(b"\x0b\x01\x80", headers={"Content-Encoding": "br"}),
            "other than gzip",
            id="unasked encoding",
        ),
        pytest.param(b"SSH-2.0-OpenSSH\r\n\r\n", "not valid HTTP", id="not HTTP"),
        pytest.param(http_answer(headers={"X-Big": "a" * 100_000}), "oversized headers", id="huge header"),
    ],
)
def test_a_broken_answer_is_an_error_and_is_not_asked_for_again(bridge, upstream, answer, cause):
    def send_and_close(received, connection):
        connection.sendall(answer)
        return False

    bridge.call(tool="GET")
    upstream.behave(send_and_close)
    result = bridge.call(tool="GET")
    assert result.is_error
    assert cause in result.text
    assert len(upstream.requests) == 2


@pytest.mark.parametrize("encoding", [None, "gzip"])
def test_an_endless_body_is_cut_and_its_connection_closed(bridge, upstream, encoding):
    def pour(received, connection):
        packer = zlib.compressobj(wbits=31)
        connection.sendall(http_answer(b"", headers={"Content-Length": None, "Content-Encoding": encoding}))
        while not upstream.stopped.is_set():
            block = b"a" * MB
            connection.sendall(
                packer.compress(block) + packer.flush(zlib.Z_SYNC_FLUSH) if encoding else block
            )

    upstream.behave(pour)
    result = bridge.call(tool="GET")
    assert (result.is_error, len(result.text)) == (False, MB)
    assert "1 MB" in result.notes
    eventually(lambda: upstream.connections[0].fileno() == -1)


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_refused_connection_says_that_nothing_was_written(gateway, closed_port, method):
    result = gateway.bridge(EVERY_METHOD, f"http://127.0.0.1:{closed_port}").call(tool=method)
    assert result.is_error
    assert f"127.0.0.1:{closed_port}: connection refused" in result.text
    assert ("the write did not happen" in result.text) == (method == "POST")
