"""Search quality, latency and tokens of an explorer, over a real stdio server.

python -m bench.explorer bench/queries/shop.json

A .json file has `env`, `queries` (`q`, `expect`, `kind`) and `calls` (`label`, `tool`, `args`).
A .jsonl file has a query on each line: `spec`, `q` and `gold`. Tokens are estimates.
"""

import argparse
import json
import os
import re
import shlex
import statistics
import time
from collections import defaultdict
from pathlib import Path

from bench.search_quality import MEASURES, measure
from ravensport.model.exchange.encoding import as_json
from ravensport.model.manifest.summary import estimate_tokens
from tests.support.exploring import Explorer, stdio_server
from tests.support.gateway import COMMAND

PATH_VARIABLE = re.compile(r"OPENAPI_(SPEC_URL|CALL_LOG|\w+_FILE|\w+_DIR)")
# At the start of a line, or in a server's JSON.
ENDPOINT_KEY = re.compile(r'(?:^|"key": ?")([A-Z]+ /[^\s"]*)', re.MULTILINE)


def read_suites(file):
    """One for each server to start."""
    text = file.read_text(encoding="utf-8")
    if file.suffix != ".jsonl":
        return [json.loads(text)]
    by_spec = defaultdict(list)
    for row in map(json.loads, text.splitlines()):
        by_spec[row["spec"]].append({"q": row["q"], "expect": row["gold"], "kind": Path(row["spec"]).stem})
    return [{"env": {"OPENAPI_SPEC_URL": spec}, "queries": rows} for spec, rows in by_spec.items()]


def variables_of(suite, folder, spec):
    variables = {}
    for name, written in suite.get("env", {}).items():
        value = re.sub(r"\$\{(\w+)\}", lambda found: os.environ.get(found[1], ""), str(written))
        is_path = value and PATH_VARIABLE.fullmatch(name) and "://" not in value
        variables[name] = folder / value if is_path else value
    return variables | ({"OPENAPI_SPEC_URL": spec} if spec else {})


def timed_text(explorer, tool, arguments):
    started = time.perf_counter()
    result = explorer.call(tool, **arguments)
    if result.is_error:
        raise SystemExit(f"{tool} {as_json(arguments)} failed: {result.text}")
    return result.text, (time.perf_counter() - started) * 1000


def run(suites, folder, spec, command):
    """The report: tables of rows of figures."""
    scores, costs = defaultdict(list), defaultdict(list)
    for suite in suites:
        started = time.perf_counter()
        with stdio_server(variables_of(suite, folder, spec), command) as server:
            explorer = Explorer(server)
            text, _ = timed_text(explorer, "api_search", {"query": "list"})
            costs["start and first search"].append((text, (time.perf_counter() - started) * 1000))
            started = time.perf_counter()
            listing = as_json(list(explorer.tools.values()))
            costs["tool list"].append((listing, (time.perf_counter() - started) * 1000))
            for query in suite.get("queries", ()):
                costs["search"].append(answer := timed_text(explorer, "api_search", {"query": query["q"]}))
                for kind in {"all", query.get("kind", "all")}:
                    scores[kind].append(measure(ENDPOINT_KEY.findall(answer[0]), query["expect"]))
            for call in suite.get("calls", ()):
                answer = timed_text(explorer, call["tool"], call.get("args", {}))
                costs[call.get("label", call["tool"])].append(answer)
    return {
        "Queries": {kind: quality(results) for kind, results in sorted(scores.items())},
        "Calls": {label: cost(answers) for label, answers in costs.items()},
    }


def quality(results):
    means = map(statistics.fmean, zip(*results, strict=True))
    return {"count": len(results), **dict(zip(MEASURES, means, strict=True))}


def cost(answers):
    times = sorted(milliseconds for _, milliseconds in answers)
    tokens = [estimate_tokens(text) for text, _ in answers]
    return {
        "count": len(answers),
        "median ms": statistics.median(times),
        "p95 ms": times[int(len(times) * 0.95)],
        "median tokens": round(statistics.median(tokens)),
        "most tokens": max(tokens),
    }


def print_table(title, rows, earlier):
    columns = list(next(iter(rows.values())))
    print(f"\n| {title} | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for label, row in rows.items():
        before = earlier.get(label, {})
        cells = [
            f"{round(value, 3):g}" + (f" ({round(value - before[name], 3):+g})" if name in before else "")
            for name, value in row.items()
        ]
        print(f"| {label} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--spec", help="use this spec in place of the file's")
    parser.add_argument("--server", type=shlex.split, default=[*COMMAND, "explore"], help="another command")
    parser.add_argument("--json", type=Path, help="save the report here")
    parser.add_argument("--compare", type=Path, help="show the difference from a saved report")
    options = parser.parse_args()
    earlier = json.loads(options.compare.read_text()) if options.compare else {}
    report = run(
        read_suites(options.queries), options.queries.absolute().parent, options.spec, options.server
    )
    for title, rows in report.items():
        if rows:
            print_table(title, rows, earlier.get(title, {}))
    if options.json:
        options.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
