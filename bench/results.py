"""What results cost: in tokens against a real Gitea, and in time and memory when they are large. Linux only.

python -m bench.results [tokens] [times] [cpu] [flood]
"""

import asyncio
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import httpx

from bench.footprint import MANIFESTS, memory_mb
from bench.load import Round, Work, allow_many_sockets, run_round, running_peer, target_of
from bench.peers import TOKEN, manifest
from tests.support.gateway import running_gateway
from tests.support.gitea import running_gitea
from tests.support.reading_on import result_id
from tests.support.triage import BUDGET, NEEDED, characters, furnished, tokens

KEPT = {"maxChars": BUDGET}
NARROWED = KEPT | {"fields": ["id", "items.id", "items.owner.login"]}
FLOOD = 200
RUNS = 5


@contextmanager
def new_gateway():
    with tempfile.TemporaryDirectory() as data, running_gateway(data) as gateway:
        yield gateway


def items_bridge(gateway, upstream, response=None):
    declared = manifest(1) | ({"version": 2, "response": response} if response else {})
    credentials = [{"kind": "bearer", "secret": TOKEN}]
    return gateway.bridge(declared, f"http://127.0.0.1:{upstream.port}", credentials=credentials)


def get_items(bridge, kb):
    return bridge.call({"id": "a", "kb": kb}, "get_item_0")


def measure_tokens(upstream):
    program = shutil.which("gitea")
    assert program, "gitea is not on the PATH"
    with running_gitea(program) as gitea, new_gateway() as gateway:
        triage = furnished(gitea, gateway, (MANIFESTS / "gitea.json").read_bytes())
        diff, log = triage.diff_parts(), triage.end_of_log()
        assert "".join(part.text for part in diff) == triage.diff
        assert log[-1].text == triage.log.splitlines(keepends=True)[-1]
        rows = {name: [result] for name, result in triage.lists().items()} | {
            f"A diff of {len(triage.diff) / 1e3:.0f} KB": diff,
            f"The last line of a {len(triage.log) / 1e6:.1f} MB log": log,
        }
    print(
        "| Asked for | Tokens, by call | Needed | Longest result, in characters |",
        "| --- " * 4 + "|",
        sep="\n",
    )
    for name, results in rows.items():
        costs = " + ".join(f"{tokens(result):,}" for result in results)
        print(f"| {name} | {costs} | {NEEDED.get(name, '')} | {max(map(characters, results)):,} |")


def median_ms(call, *arguments):
    seconds = []
    for _ in range(RUNS):
        started = time.perf_counter()
        result = call(*arguments)
        seconds.append(time.perf_counter() - started)
        assert not result.is_error, result.text
    return f"{statistics.median(seconds) * 1000:.0f} ms"


def measure_times(upstream):
    questions = [{"offset": -1}, {"search": "whole"}, {"query": "length(items[?open])"}]
    print("| Answer | Narrowed | Kept | offset | search | query |", "| --- " * 6 + "|", sep="\n")
    with new_gateway() as gateway:
        narrowed, kept = (items_bridge(gateway, upstream, response) for response in (NARROWED, KEPT))
        for kb in (100, 1000, 16_000):
            times = [median_ms(get_items, bridge, kb) for bridge in (narrowed, kept)]
            which = {"result_id": result_id(get_items(kept, kb))}
            times += [median_ms(kept.call, which | question, "read_result") for question in questions]
            print(f"| {kb:,} KB | {' | '.join(times)} |")


def measure_cpu(upstream):
    with new_gateway() as gateway:
        targets = {
            name: target_of(items_bridge(gateway, upstream, response))
            for name, response in {"without a budget": None, "with a budget": KEPT}.items()
        }
        # In turns, so that a busy spell of the machine falls on both.
        rounds = [
            {name: asyncio.run(run_round(target, Work(), 1.5)) for name, target in targets.items()}
            for _ in range(RUNS)
        ]
    for name in targets:
        assert not any(each[name].failures for each in rounds)
        print(f"A 1 KB call {name}: {statistics.median(each[name].cpu_us for each in rounds):.0f} µs of CPU")


def tree_mb(pid):
    """Shared pages count once for each process."""
    with suppress(OSError, TypeError):
        tasks = Path(f"/proc/{pid}/task").iterdir()
        children = [child for task in tasks for child in (task / "children").read_text().split()]
        return memory_mb(pid) + sum(map(tree_mb, children))
    return 0


def flood(upstream, response, keys):
    with (
        new_gateway() as gateway,
        httpx.Client(limits=httpx.Limits(), timeout=180, trust_env=False) as unlimited,
        ThreadPoolExecutor(FLOOD) as pool,
    ):
        other, flooded = items_bridge(gateway, upstream), items_bridge(gateway, upstream, response)
        flooded.gateway = replace(gateway, http=unlimited)
        callers = [replace(flooded, key=gateway.new_key(flooded.slug)) for _ in range(keys)]
        probes, peak, started = Round(), 0, time.perf_counter()
        calls = [pool.submit(get_items, caller, 16_000) for caller in islice(cycle(callers), FLOOD)]
        while not all(call.done() for call in calls):
            sent = time.perf_counter()
            assert not get_items(other, 1).is_error
            probes.latencies.append(time.perf_counter() - sent)
            peak = max(peak, tree_mb(gateway.process.pid))
            time.sleep(0.01)
        seconds, results = time.perf_counter() - started, [call.result() for call in calls]
    answered = sum(not result.is_error and "Go on with" in result.notes for result in results)
    refused = sum(result.is_error and "try again soon" in result.text.lower() for result in results)
    counts = f"{answered} | {refused} | {FLOOD - answered - refused}"
    return f"{peak:.0f} MB | {probes.percentile_ms(0.99):.0f} ms | {counts} | {seconds:.0f} s"


def measure_flood(upstream):
    columns = "Peak memory | Another bridge's p99 | Answered | Told to try again | Neither | Took"
    print(f"| {FLOOD} answers of 16 MB | {columns} |", "| --- " * 7 + "|", sep="\n")
    for name, response in {"narrowed": NARROWED, "kept": KEPT}.items():
        for who, keys in {"one key": 1, "20 keys": 20}.items():
            print(f"| {name}, by {who} | {flood(upstream, response, keys)} |", flush=True)


def main():
    parts = {"tokens": measure_tokens, "times": measure_times, "cpu": measure_cpu, "flood": measure_flood}
    allow_many_sockets()
    with running_peer(sys.executable, "upstream") as upstream:
        for name in sys.argv[1:] or parts:
            parts[name](upstream)
            print(flush=True)


if __name__ == "__main__":
    main()
