"""RavensPort beside Google's MCP Toolbox, FastMCP and a bare forwarder, in turns on loopback. Linux only.

python -m bench.speed [--toolbox PROGRAM] [--fastmcp-python PYTHON] [--rounds 5]
[--seconds 2] [--chart FILE.svg]
"""

import argparse
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import uvloop

from bench import peers
from bench.chart import bar_chart
from bench.footprint import memory_mb
from bench.load import Work, allow_many_sockets, run_round, running_peer, running_toolbox, target_of
from tests.support.gateway import LEGACY, running_gateway

NAMES = {"ravensport": "RavensPort", "toolbox": "Toolbox", "fastmcp": "FastMCP", "forwarder": "Forwarder"}
WORKS = {
    "call, 1 KB": Work(),
    "call, 1 KB, older era": Work(LEGACY),
    "call, 100 KB": Work(kb=100),
    "call, 100 KB, older era": Work(LEGACY, kb=100),
    "list, 64 tools": Work(method="tools/list"),
    "list, 64 tools, older era": Work(LEGACY, method="tools/list"),
}
SLOW_WORKS = {
    f"{clients:,} clients, 200 ms API": Work(delay_ms=200, clients=clients) for clients in (200, 1000)
}


async def measure(label, work, targets, rounds, seconds):
    """Print a row for each target, and return its median CPU a call."""
    targets = [target for target in targets if work.method == "tools/call" or target.name != "forwarder"]
    results = {target.name: [] for target in targets}
    for target in targets:
        await run_round(target, work, 0.5)
    for _ in range(rounds):
        for target in targets:
            results[target.name].append(await run_round(target, work, seconds))
    cpu = {name: statistics.median(found.cpu_us for found in runs) for name, runs in results.items()}
    for target in targets:
        runs = results[target.name]
        figures = [
            f"{cpu[target.name]:,.0f}"
            f" ({min(run.cpu_us for run in runs):,.0f}-{max(run.cpu_us for run in runs):,.0f})",
            f"{cpu[target.name] / cpu['ravensport']:.2f}",
            f"{statistics.median(run.rate for run in runs):,.0f}",
            *(f"{statistics.median(run.percentile_ms(share) for run in runs):,.0f}" for share in (0.5, 0.99)),
            f"{memory_mb(target.pid):.0f}",
            str(sum(run.failures for run in runs)),
        ]
        print(f"| {' | '.join([label, NAMES[target.name], *figures])} |", flush=True)
    return {NAMES[name]: value for name, value in cpu.items()}


async def compare(targets, options):
    print(
        "| Work | Server | CPU µs a call (range) | Against RavensPort | Calls/s | p50 ms | p99 ms | MB |"
        " Failed |"
    )
    print("| --- " * 9 + "|")
    chosen = {label: work for label, work in (WORKS | SLOW_WORKS).items() if options.only in label}
    cpu = {}
    for label, work in chosen.items():
        rounds, seconds = (
            (1, 4 * options.seconds) if label in SLOW_WORKS else (options.rounds, options.seconds)
        )
        cpu[label] = await measure(label, work, targets, rounds, seconds)
    if options.chart:
        groups = {label: values for label, values in cpu.items() if label in WORKS}
        options.chart.write_text(
            bar_chart("Server CPU a call, in µs (less is better)", groups), encoding="utf-8"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--only", default="", help="only the work whose label holds this")
    parser.add_argument("--chart", type=Path)
    parser.add_argument("--fastmcp-python", help="a Python that has FastMCP")
    parser.add_argument("--toolbox", help="the program in the npm package @toolbox-sdk/server-linux-x64")
    options = parser.parse_args()
    allow_many_sockets()
    with ExitStack() as stack:
        upstream = f"http://127.0.0.1:{stack.enter_context(running_peer(sys.executable, 'upstream')).port}"
        gateway = stack.enter_context(running_gateway(stack.enter_context(tempfile.TemporaryDirectory())))
        bridge = gateway.bridge(
            peers.manifest(), upstream, credentials=[{"kind": "bearer", "secret": peers.TOKEN}]
        )
        others = [
            options.toolbox and running_toolbox(options.toolbox, upstream),
            options.fastmcp_python and running_peer(options.fastmcp_python, "fastmcp", upstream),
            running_peer(sys.executable, "forwarder", upstream),
        ]
        targets = [target_of(bridge), *(stack.enter_context(other) for other in others if other)]
        uvloop.run(compare(targets, options))


if __name__ == "__main__":
    main()
