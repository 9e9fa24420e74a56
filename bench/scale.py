"""Start-up, memory, a call and an import as bridges grow; and memory over many calls. Linux only.

python -m bench.scale [--bridges 1 1000 10000] [--calls 1000000]
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack

import uvloop

from bench import peers
from bench.footprint import memory_mb
from bench.load import Work, allow_many_sockets, cpu_seconds, run_round, running_peer, target_of
from ravensport.gateway.registry.bridges import next_record, save_bridge
from ravensport.gateway.registry.keys import create_key
from ravensport.gateway.registry.routes import put_route
from ravensport.gateway.services import running_services
from ravensport.model.manifest.reader import validate
from ravensport.runtime.settings import Settings
from tests.support.gateway import Bridge, running_gateway

TOOLS = 20
ROUNDS = 5
IMPORTS = 20


def manifest_text(title):
    return json.dumps({"title": title, **peers.manifest(TOOLS)})


async def fill_store(folder, count, upstream):
    """Through the registry, and in one transaction, which is quicker than HTTP. Returns the first's key."""
    async with running_services(Settings(data_dir=folder)) as services:
        route = {"base_url": upstream, "credentials": [{"kind": "bearer", "secret": peers.TOKEN}]}
        await put_route(services.state, "api", route)
        manifest, _ = validate(manifest_text("any"))
        async with services.state.change() as (change, _):
            for slug in (f"b{number}" for number in range(count)):
                await save_bridge(
                    change,
                    None,
                    next_record(None, slug, "api", manifest_text(slug), manifest, "api"),
                    "import",
                )
        return [
            (await create_key(services.state, f"b{number}", "bench"))[1] for number in range(min(count, 1000))
        ]


def import_cpu_ms(gateway):
    before = cpu_seconds(gateway.process.pid)
    for _ in range(IMPORTS):
        assert gateway.put_manifest("b0", manifest_text(str(time.time()))).status_code == 200
    return (cpu_seconds(gateway.process.pid) - before) / IMPORTS * 1000


def spread(values, digits=0):
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f}-{max(values):,.{digits}f})"


def compare_sizes(counts, upstream):
    print(
        "| Bridges | Ready, s | Idle, MB | With up to 1,000 called, MB | CPU µs a call | CPU ms an import |"
    )
    print("| --- " * 6 + "|")
    with ExitStack() as stack:
        rows = {}
        for count in counts:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            keys = uvloop.run(fill_store(folder, count, upstream))
            started = time.perf_counter()
            gateway = stack.enter_context(running_gateway(folder))
            assert gateway.http.get("/readyz").status_code == 200
            figures = [f"{time.perf_counter() - started:.1f}", f"{memory_mb(gateway.process.pid):.0f}"]
            bridges = [Bridge(gateway, f"b{number}", "api", key) for number, key in enumerate(keys)]
            for bridge in bridges:
                assert len(bridge.rpc("tools/list")["tools"]) == TOOLS
                assert not bridge.call({"id": "x", "kb": 1}, "get_item_0").is_error
            rows[count] = (bridges[0], [*figures, f"{memory_mb(gateway.process.pid):.0f}"], [], [])
        for _ in range(ROUNDS):
            for bridge, _, calls, imports in rows.values():
                result = uvloop.run(run_round(target_of(bridge), Work(), 2))
                assert not result.failures
                calls.append(result.cpu_us)
                imports.append(import_cpu_ms(bridge.gateway))
        for count, (_, figures, calls, imports) in rows.items():
            print(f"| {count:,} | {' | '.join([*figures, spread(calls), spread(imports, 1)])} |", flush=True)


def watch_memory(total, upstream):
    print("\n| Calls | MB | Failed |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder, running_gateway(folder) as gateway:
        bridge = gateway.bridge(
            peers.manifest(TOOLS), upstream, credentials=[{"kind": "bearer", "secret": peers.TOKEN}]
        )
        done = failures = 0
        for tenth in range(1, 11):
            while done + failures < total * tenth / 10:
                result = uvloop.run(run_round(target_of(bridge), Work(), 10))
                done, failures = done + len(result.latencies), failures + result.failures
            print(f"| {done:,} | {memory_mb(gateway.process.pid):.0f} | {failures} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bridges", type=int, nargs="*", default=[1, 1000, 10_000])
    parser.add_argument("--calls", type=int, default=1_000_000)
    options = parser.parse_args()
    allow_many_sockets()
    with running_peer(sys.executable, "upstream") as peer:
        if options.bridges:
            compare_sizes(options.bridges, f"http://127.0.0.1:{peer.port}")
        if options.calls:
            watch_memory(options.calls, f"http://127.0.0.1:{peer.port}")


if __name__ == "__main__":
    main()
