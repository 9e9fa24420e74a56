"""How often search finds the labelled endpoints, and how fast.

python -m bench.search_quality GITHUB_SPEC

RAVENSPORT_TEST_DATA names the outside test data. The queries in bench/queries/ are model-labelled.
Lines count from 0. Weights are tuned on the even ones, so the odd half is the fairer figure.
search-everyday.jsonl is in batches, each sorted by kind, spec and the query's SHA-256, so that nobody picks
a query's half. Add to it in the same way, and label before you search.
"""

import argparse
import json
import os
import pickle
import statistics
import time
from functools import cache
from pathlib import Path

from ravensport.specs.explorer.search.index import SearchIndex
from ravensport.specs.openapi.spec import Spec

OWN_QUERIES = Path(__file__).parent / "queries"
MEASURES = ("top-1", "top-5", "top-10", "MRR", "recall@10")


def build(spec):
    root = spec.references.root
    return SearchIndex(spec, root.get("components", {}).get("schemas") or root.get("definitions", {}))


@cache
def index_of(path):
    return build(Spec.from_file(path))


def read_queries(file, folder, github):
    rows = map(json.loads, file.read_text(encoding="utf-8").splitlines())
    return [row | {"spec": github if row["spec"] == "github" else folder / row["spec"]} for row in rows]


def query_sets(data, github):
    for file in sorted((data / "search").glob("*.jsonl")):
        yield file.stem, read_queries(file, data / "search", github)
    for file in sorted(OWN_QUERIES.glob("search-*.jsonl")):
        yield file.stem, read_queries(file, data / "specs", github)


def search(index, query):
    return [hit.name for hit in index.endpoints(query, lambda _: True)]


def measure(found, gold):
    rank = next((place for place, key in enumerate(found, 1) if key in gold), float("inf"))
    return rank <= 1, rank <= 5, rank <= 10, 1 / rank, len(set(gold) & set(found[:10])) / len(set(gold))


def report_quality(name, rows):
    results = [measure(search(index_of(row["spec"]), row["q"]), row["gold"]) for row in rows]
    parts = {"all": results, "even": results[::2], "odd": results[1::2]}
    for row, result in zip(rows[1::2], results[1::2], strict=True):
        if "kind" in row:
            parts.setdefault(f"odd, {row['kind']}", []).append(result)
    for part, chosen in parts.items():
        means = " | ".join(f"{statistics.mean(column):.3f}" for column in zip(*chosen, strict=True))
        print(f"| {name}, {part} | {len(chosen)} | {means} |")


def timed(work, *arguments):
    """In processor time, which other work on the machine disturbs less."""
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def report_speed(github, queries):
    index, building = timed(build, Spec.from_file(github))
    pickled = pickle.dumps(index)
    _, loading = timed(pickle.loads, pickled)
    print(
        f"\nGitHub: built in {building:.2f} s, {len(pickled) / 1e6:.1f} MB pickled, loaded in {loading:.3f} s"
    )
    cuts = statistics.quantiles([timed(search, index, query)[1] * 1000 for query in queries], n=20)
    print(f"{len(queries)} queries against it: median {cuts[9]:.1f} ms, p95 {cuts[18]:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("github", type=Path, help="generated/api.github.com.json of @octokit/openapi")
    github = parser.parse_args().github
    sets = dict(query_sets(Path(os.environ["RAVENSPORT_TEST_DATA"]), github))
    print(f"| Queries | Count | {' | '.join(MEASURES)} |\n|{' --- |' * (len(MEASURES) + 2)}")
    for name, rows in sets.items():
        report_quality(name, rows)
    report_speed(github, [row["q"] for rows in sets.values() for row in rows])


if __name__ == "__main__":
    main()
