"""The faults that take too long for a test, and the times that tests don't assert. Linux only.

python -m bench.faults [NAME]...

`replicas` and `outage` need PostgreSQL's programs on the PATH. Everything runs on loopback.
"""

import json
import random
import socket
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial

import httpx
import uvloop

from bench import peers
from bench.footprint import memory_mb
from bench.load import Work, allow_many_sockets, run_round, running_peer, target_of
from tests.support.gateway import eventually, one_tool, running_gateway
from tests.support.metrics import metric
from tests.support.postgresql import frozen, replica_settings, running_cluster
from tests.support.raw_http import call_bytes, dial, rest_of

KILLS = 200
BEARER = [{"kind": "bearer", "secret": peers.TOKEN}]
GET = one_tool({"method": "GET", "path": "/one"})


@contextmanager
def new_gateway(env=None):
    with tempfile.TemporaryDirectory() as folder, running_gateway(folder, env=env) as gateway:
        yield gateway
        assert "Traceback" not in gateway.log, gateway.log


@contextmanager
def fast_upstream():
    with running_peer(sys.executable, "upstream") as peer:
        yield f"http://127.0.0.1:{peer.port}"


def numbered(number):
    return f"// {number}\n{json.dumps(peers.manifest(20))}"


def quick_to_check(number):
    """So that most of an import's time is its transaction."""
    return f"// {number}\n{json.dumps(GET)}"


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def spread(seconds):
    return f"median {statistics.median(seconds) * 1000:.0f} ms, longest {max(seconds) * 1000:.0f} ms"


def kills():
    """Ten slugs, so that an import both makes bridges and replaces them."""
    chance, acknowledged, number, count = random.Random(1), set(), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        while count < KILLS:
            with running_gateway(folder) as gateway, suppress(httpx.TransportError):
                gateway.put_route("http://127.0.0.1:1", "r")
                last, count = number + chance.randint(1, 3), count + 1
                while True:
                    number += 1
                    response, seconds = timed(
                        partial(gateway.put_manifest, f"b{number % 10}", quick_to_check(number), "r")
                    )
                    assert response.is_success, response.text
                    acknowledged.add(number)
                    if number == last:
                        threading.Timer(chance.uniform(0, 2 * seconds), gateway.process.kill).start()
        with running_gateway(folder) as gateway:
            stored = set().union(*(whole_revisions(gateway, f"b{digit}") for digit in range(10)))
    assert acknowledged <= stored
    print(
        f"{count} kills: all {len(acknowledged)} acknowledged imports are whole;"
        f" of the {number - len(acknowledged)}"
        f" that were cut off, {len(stored - acknowledged)} are whole and the rest absent"
    )


def whole_revisions(gateway, slug):
    listed = [
        entry["revision"] for entry in gateway.admin.get(f"/bridges/{slug}/revisions").json()["revisions"]
    ]
    assert listed == list(range(len(listed), 0, -1))
    texts = [gateway.admin.get(f"/bridges/{slug}/manifest", params={"revision": n}).text for n in listed]
    assert gateway.admin.get(f"/bridges/{slug}/manifest").text == texts[0]
    numbers = [int(text.split()[1]) for text in texts]
    assert texts == [quick_to_check(number) for number in numbers]
    return numbers


def imports():
    with new_gateway() as gateway, fast_upstream() as url, ThreadPoolExecutor() as pool:
        bridge, count = gateway.bridge(numbered(0), url, credentials=BEARER), 0
        load = pool.submit(uvloop.run, run_round(target_of(bridge), Work(), 15))
        while not load.done():
            gateway.put_manifest(bridge.slug, numbered(count := count + 1)).raise_for_status()
        print(
            f"{count} imports under 32 clients:"
            f" {len(load.result().latencies)} calls, {load.result().failures} failed"
        )


def replicas():
    with running_cluster() as cluster, ExitStack() as stack:
        first, second = (stack.enter_context(new_gateway(replica_settings(cluster.url()))) for _ in range(2))
        bridge = replace(first.bridge(GET, "http://127.0.0.1:1"), gateway=second)
        chance, times = random.Random(1), {"import": [], "rollback": [], "revoked key": []}

        def arrives(kind, change, condition):
            time.sleep(chance.uniform(0, 0.25))
            change().raise_for_status()
            times[kind].append(timed(partial(eventually, condition))[1])

        def has_tools(count):
            return len(bridge.rpc("tools/list")["tools"]) == count

        path = f"/bridges/{bridge.slug}"
        for number in range(20):
            arrives(
                "import", partial(first.put_manifest, bridge.slug, numbered(number)), partial(has_tools, 20)
            )
            arrives(
                "rollback",
                partial(first.admin.post, f"{path}/rollback", json={"revision": 1}),
                partial(has_tools, 1),
            )
            key = first.admin.post(f"{path}/keys", json={"name": "brief"}).json()
            ask = partial(replace(bridge, key=key["key"]).post, "tools/list")
            ask().raise_for_status()
            arrives(
                "revoked key",
                partial(first.admin.delete, f"{path}/keys/{key['id']}"),
                lambda ask=ask: ask().status_code == 401,
            )
        for kind, seconds in times.items():
            print(f"{kind} reaches the other replica: {spread(seconds)}")
        freeze_a_writer(cluster, first, second)


def freeze_a_writer(cluster, first, second):
    def keep_writing():
        while not done.is_set():
            first.admin.put("/routes/busy", json={"base_url": "http://127.0.0.1:1"})

    done, waits = threading.Event(), []
    with ThreadPoolExecutor() as pool:
        for _ in range(4):
            pool.submit(keep_writing)
        try:
            for _ in range(100):
                time.sleep(0.2)
                with frozen(first.process.pid):
                    if cluster.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") != "0":
                        change = partial(
                            second.admin.put, "/routes/other", json={"base_url": "http://127.0.0.1:1"}
                        )
                        waits.append(timed(partial(eventually, lambda change=change: change().is_success))[1])
                if len(waits) == 5:
                    break
        finally:
            done.set()
    first.put_route("http://127.0.0.1:1")
    print(
        f"a replica frozen with the write lock, {len(waits)} times; a change through the other:"
        f" {spread(waits)}"
    )


def outage():
    with (
        running_cluster() as cluster,
        new_gateway(replica_settings(cluster.url())) as gateway,
        fast_upstream() as url,
        ThreadPoolExecutor() as pool,
    ):
        bridge = gateway.bridge(numbered(0), url, credentials=BEARER)
        change = partial(gateway.put_manifest, bridge.slug, numbered(1))
        for fault in (cluster.stopped, cluster.frozen):
            with fault():
                load = pool.submit(uvloop.run, run_round(target_of(bridge), Work(clients=8), 15))
                refusals = [timed(change) for _ in range(5)]
                result = load.result()
            _, recovery = timed(partial(eventually, lambda: change().is_success))
            print(
                f"PostgreSQL {fault.__name__}: {len(result.latencies)} calls, {result.failures} failed;"
                " changes got"
                f" {[f'{answer.status_code} in {seconds:.2f} s' for answer, seconds in refusals]};"
                f" one succeeded {recovery:.2f} s after its return"
            )


def hang():
    with (
        new_gateway() as gateway,
        fast_upstream() as url,
        socket.create_server(("127.0.0.1", 0), backlog=2048) as silent,
    ):
        healthy = target_of(gateway.bridge(peers.manifest(), url, credentials=BEARER))
        stuck = gateway.bridge(GET, f"http://127.0.0.1:{silent.getsockname()[1]}", max_queue=744)

        def report(label):
            result = uvloop.run(run_round(healthy, Work(clients=4), 4))
            print(
                f"{label}: p50 {result.percentile_ms(0.5):.1f} ms, p99 {result.percentile_ms(0.99):.1f} ms,"
                f" {result.cpu_us:.0f} µs of CPU a call, {result.failures} failed,"
                f" {memory_mb(gateway.process.pid):.0f} MB"
            )

        for _ in range(3):
            report("another route, alone")
            callers = [dial(gateway, call_bytes(stuck)) for _ in range(1000)]
            eventually(lambda: metric(gateway, "calls_in_flight") == 1000)
            report("beside 1,000 hung calls")
            excess = [timed(stuck.call) for _ in range(100)]
            assert all("at its limit" in result.text for result, _ in excess)
            print(f"100 more are refused: {spread([seconds for _, seconds in excess])}")
            for caller in callers:
                caller.close()
            _, seconds = timed(partial(eventually, lambda: metric(gateway, "calls_in_flight") == 0))
            print(f"the 1,000 hang up, and are gone in {seconds:.2f} s")


def requests():
    def exchange(first, filler):
        """Sends at most 64 MB, and returns the status."""
        connection = dial(gateway)
        with suppress(OSError):
            connection.sendall(first)
            for _ in range(1024 if filler else 0):
                connection.sendall(filler)
        return rest_of(connection)[9:12].decode() or "closed"

    with new_gateway() as gateway:
        bridge, block = gateway.bridge(GET, "http://127.0.0.1:1"), b"a" * 65_536

        def head(length):
            return (
                call_bytes(bridge, headers={"Content-Length": length}).partition(b"\r\n\r\n")[0] + b"\r\n\r\n"
            )

        chunked = head(0).replace(b"Content-Length: 0", b"Transfer-Encoding: chunked")
        kinds = {
            "a header with no end": (b"GET / HTTP/1.1\r\nX: ", block),
            "a declared body of 1 GB": (head(10**9), block),
            "chunks with no end": (chunked, b"10000\r\n" + block + b"\r\n"),
            "4 MB of [": (head(4_000_000) + b"[" * 4_000_000, b""),
            "4 MB that is no JSON": (head(4_000_000) + b"\xff" * 4_000_000, b""),
            "headers that stop": (b"GET / HTTP/1.1\r\n", b""),
            "a body that stops": (head(100), b""),
        }
        print(f"at rest: {memory_mb(gateway.process.pid):.0f} MB")
        for name, kind in kinds.items():
            with ThreadPoolExecutor(20) as pool:
                results = list(pool.map(timed, [partial(exchange, *kind)] * 20))
            print(
                f"{name}, 20 at once: {dict(Counter(status for status, _ in results))},"
                f" {spread([seconds for _, seconds in results])}, peak"
                f" {memory_mb(gateway.process.pid, 'VmHWM'):.0f} MB"
            )


FAULTS = {run.__name__: run for run in (kills, imports, replicas, outage, hang, requests)}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= FAULTS.keys():
        sys.exit(f"Name any of: {', '.join(FAULTS)}.")
    allow_many_sockets()
    for chosen in sys.argv[1:] or FAULTS:
        FAULTS[chosen]()
