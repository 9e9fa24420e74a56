"""The size and time of every endpoint's view, for the public specs and any others that are named.

RAVENSPORT_TEST_DATA=DIR python -m bench.views [SPEC ...] [--tiktoken FOLDER] [--tsc]
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from ravensport.model.manifest.summary import estimate_tokens
from ravensport.specs.explorer.views.endpoint import render_endpoint
from ravensport.specs.explorer.views.schema import render_schema
from ravensport.specs.explorer.views.typescript import render_types
from ravensport.specs.openapi.spec import Spec
from tests.support.requirements import node_project, shared_data

CAP = 40_000
COUNT_TOKENS = """
const encoding = require("js-tiktoken").getEncoding("o200k_base");
const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(texts.map((text) => encoding.encode(text, [], []).length)));
"""


def shared_specs():
    """The OpenAPI Initiative's small examples count as one row."""
    data, rows = shared_data(), {}
    for line in (data / "specs/SOURCES.tsv").read_text(encoding="utf-8").splitlines()[1:]:
        name = line.partition("\t")[0]
        rows.setdefault(name.partition("/")[0], []).append(data / "specs" / name)
    return rows | {file.name: [file] for file in sorted((data / "search/specs").iterdir())}


def endpoint(spec, operation, depth=3, mode="outline"):
    url = f"https://api.example.com{operation.path}"
    facts = {"url": url, "danger": "write", "auth": "bearer (from the route)"}
    return render_endpoint(spec, operation, **facts, depth=depth, mode=mode, max_chars=CAP)


def types(spec, operation):
    include = ("request", "response", "params")
    return render_types(spec, operation, include=include, name_prefix="", docs=True, max_chars=CAP)


def timed(render, *arguments):
    started = time.process_time()
    return render(*arguments), (time.process_time() - started) * 1000


def percentile(values, share):
    return sorted(values)[int(share * (len(values) - 1))]


def count_tokens(texts, folder):
    if not folder:
        return list(map(estimate_tokens, texts))
    command = ["node", "-e", COUNT_TOKENS]
    return json.loads(subprocess.check_output(command, input=json.dumps(texts), cwd=folder, text=True))


def other_views(spec):
    """Every endpoint at the greatest depth and as JSON, and every schema."""
    for operation in spec.operations:
        yield endpoint(spec, operation, depth=6)
        json.loads(written := endpoint(spec, operation, mode="json"))
        yield written
    for name in spec.schemas.by_name:
        yield render_schema(spec, name, path="", depth=3, mode="outline", max_chars=CAP)


def compile_types(modules):
    with tempfile.TemporaryDirectory() as folder:
        for number, module in enumerate(modules):
            Path(folder, f"{number}.ts").write_text(module, encoding="utf-8")
        options = {"strict": True, "noEmit": True, "target": "es2022", "lib": ["es2022"], "types": []}
        Path(folder, "tsconfig.json").write_text(json.dumps({"compilerOptions": options}))
        subprocess.run(["node", node_project() / "node_modules/typescript/bin/tsc", "-p", folder], check=True)


def row(name, files, options):
    specs = list(map(Spec.from_file, files))
    pairs = [(spec, operation) for spec in specs for operation in spec.operations]
    texts, times = zip(*(timed(endpoint, *pair) for pair in pairs), strict=True)
    modules, type_times = zip(*(timed(types, *pair) for pair in pairs), strict=True)
    longest = max(len(text) for spec in specs for text in (*other_views(spec), ""))
    assert max(longest, *map(len, texts + modules)) <= CAP
    if options.tsc:
        compile_types(modules)
    tokens = count_tokens(texts, options.tiktoken)
    return [
        name,
        f"{len(pairs):,}",
        *(f"{figure:,.0f}" for figure in (statistics.median(tokens), percentile(tokens, 0.95), max(tokens))),
        f"{sum(map(estimate_tokens, texts)) / sum(tokens) - 1:+.0%}",
        *(f"{statistics.median(ms):.1f} / {percentile(ms, 0.95):.1f}" for ms in (times, type_times)),
        sum("are left unknown" in module for module in modules),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", type=Path)
    parser.add_argument("--tiktoken", type=Path, help="a folder with js-tiktoken installed, for o200k counts")
    parser.add_argument("--tsc", action="store_true", help="also compile the types of every endpoint")
    options = parser.parse_args()
    print("| Spec | Endpoints | Median tokens | p95 | Most | Estimate | Endpoint ms | Types ms | Types cut |")
    print("| --- " * 9 + "|")
    for name, files in ({file.name: [file] for file in options.specs} | shared_specs()).items():
        print("| " + " | ".join(map(str, row(name, files, options))) + " |", flush=True)


if __name__ == "__main__":
    main()
