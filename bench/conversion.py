"""How much of real OpenAPI documents converts, whether the requests are right, and what it costs. Linux only.

python -m bench.conversion SPECS_FOLDER GITHUB_SPEC [--only fidelity|cost] [--verbose]

The folder's SOURCES.tsv lists its documents. It needs the extras `dev` and `bench`.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from bench.specs import validator
from bench.specs.raw import RawSpec
from bench.specs.samples import sample
from ravensport.model.documents import jsonc
from ravensport.model.exchange.request import CallRefused
from ravensport.model.manifest import reader
from ravensport.model.manifest.tools import ManifestTool
from ravensport.model.problems import Refused
from ravensport.specs.convert.draft import Selection, convert
from ravensport.specs.convert.names import tool_names
from ravensport.specs.openapi.spec import Spec
from tests.specs.convert.portable import breaches
from tests.support.gateway import COMMAND, one_tool, running_gateway
from tests.support.upstream import running_upstream

RUNS = 5
UNTOLD = ("schema: required", "schema: enum")


def convert_all(spec):
    """By key, each operation's tool, or why it has none. What a draft has no room for goes into the next."""
    names, results, base_url = tool_names(spec.operations), {}, None
    results |= {found.key: found.reason for found in spec.broken}
    selection = Selection()
    while left := tuple(found.key for found in spec.operations if found.key not in results):
        try:
            draft = convert(spec, selection or Selection(operations=left), names)
        except Refused as refusal:
            return dict.fromkeys(left, str(refusal).rpartition(": ")[2]) | results
        selection, base_url = None, draft.base_url if base_url is None else base_url
        results |= {found.key: found.reason for found in draft.omissions}
        is_on_route = f"{draft.base_url}/".startswith(f"{base_url}/")
        for drafted, tool in zip(draft.tools, jsonc.parse(draft.text)["tools"], strict=True):
            results[drafted.operation.key] = tool if is_on_route else "it needs a route of its own"
    return results


def judge(path):
    """A row for each operation and each request: the stage, the fault or None, and the details."""
    raw, tools, rows = RawSpec(path.resolve()), convert_all(Spec.from_file(path)), []
    for method, template, operation in raw.operations():
        key = f"{method} {template}"
        if isinstance(tool := tools.get(key, "it is not read"), str):
            rows.append(("operations", tool, key))
            continue
        faults = [f"loses {loss}" for loss in raw.losses(template, operation, tool)] + list(breaches(tool))
        faults += (f"demands {what}" for what in raw.demands(operation, tool))
        compiled = ManifestTool(reader.validate(json.dumps({"version": 2, "tools": [tool]}))[0].tools[0])
        for stage, is_full in (("required arguments", False), ("all arguments", True)):
            try:
                request = compiled.plan(sample(tool["inputSchema"], is_full=is_full)).request
            except CallRefused as refusal:
                fault, details = "the tool refuses the generated arguments", str(refusal)
                faults += [] if is_full else [fault]
            else:
                objection = validator.can_read(raw) and validator.objection(raw, template, operation, request)
                fault, details = objection or (None, "")
                if fault in UNTOLD and not is_full:
                    faults.append("its schema omits a required field, or its choices")
            if validator.can_read(raw):
                rows.append((stage, fault, f"{key} {details[:300]!r}"))
        rows.append(("operations", next(iter(faults), None), key))
    return rows


def report_fidelity(paths, is_verbose):
    stages = {}
    with ProcessPoolExecutor(2) as pool:
        for path, rows in zip(paths, pool.map(judge, paths), strict=True):
            for stage, fault, details in rows:
                stages.setdefault(stage, []).append((fault, path.name))
                if fault and is_verbose:
                    print(f"{path.name}, {stage}: {fault}: {details}")
    print(f"{len(paths)} documents")
    for stage, results in stages.items():
        faults = Counter(result for result in results if result[0])
        good = len(results) - faults.total()
        judged = sum(not (fault or "").startswith(validator.UNJUDGED) for fault, _ in results)
        print(
            f"{stage}: {good} of {len(results)} ({good / len(results):.2%});"
            f" {good / judged:.2%} of {judged} judged"
        )
        for (fault, name), count in faults.most_common():
            print(f"  {count:4} {name}: {fault}")


def convert_whole(path):
    """The seconds, processor seconds and peak megabytes of the whole command."""
    started = time.perf_counter()
    with subprocess.Popen(
        [*COMMAND, "convert", path], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def report_latency(path):
    with (
        tempfile.TemporaryDirectory() as data,
        running_gateway(data) as gateway,
        running_upstream() as upstream,
    ):
        bridge = gateway.bridge(one_tool({"path": "/x"}), upstream.url)

        def milliseconds():
            started = time.perf_counter()
            assert not bridge.call().is_error
            return (time.perf_counter() - started) * 1000

        idle, busy, content = [milliseconds() for _ in range(500)][50:], [], path.read_bytes()
        with ThreadPoolExecutor(1) as pool:
            for _ in range(RUNS):
                converting = pool.submit(gateway.admin.post, "/convert", content=content)
                while not converting.done():
                    busy.append(milliseconds())
                converting.result().raise_for_status()
    for state, times in (("idle", idle), (f"converting {path.name}", busy)):
        print(
            f"{len(times)} calls while {state}:"
            f" median {statistics.median(times):.1f} ms, worst {max(times):.0f} ms"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("github", type=Path)
    parser.add_argument("--verbose", action="store_true", help="List every failure.")
    parser.add_argument("--only", choices=("fidelity", "cost"))
    options = parser.parse_args()
    if options.only != "fidelity":
        for path in (options.github, options.folder / "netbox.yaml"):
            runs = [convert_whole(path) for _ in range(RUNS)]
            seconds, processor, megabytes = map(statistics.median, zip(*runs, strict=True))
            print(
                f"convert {path.name}: {seconds:.2f} s ({processor:.2f} s of processor), {megabytes:.0f} MB"
            )
        report_latency(options.github)
    if options.only != "cost":
        with (options.folder / "SOURCES.tsv").open(encoding="utf-8") as sources:
            paths = [options.folder / row["file"] for row in csv.DictReader(sources, delimiter="\t")]
        report_fidelity([options.github, *paths], options.verbose)


if __name__ == "__main__":
    main()
