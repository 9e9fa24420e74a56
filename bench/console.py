"""How long the console's pages take with 1,000 bridges, 100,000 logged calls and a large spec.

python -m bench.console SPEC
"""

import random
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from bench.footprint import MANIFESTS, memory_mb
from tests.server.console.client import signed_in
from tests.support.gateway import running_gateway

BRIDGES, ROUTES, CALLS, RUNS = 1000, 100, 100_000, 9
MANIFEST = (MANIFESTS / "gitea.json").read_text(encoding="utf-8")
PAGES = [
    *("", "?page=40", "?q=bridge-09", "/routes", "/routes/route-00", "/editor?bridge=bridge-0000"),
    *(
        f"/bridges/bridge-0000{tab}"
        for tab in ("", "/tools/create_issue", "/keys", "/revisions", "/settings")
    ),
    *("/calls", "/calls?bridge=bridge-0001&outcome=failed", "/calls?tool=never-called", "/calls?page=2000"),
    "/specs",
]


def fill(gateway):
    """The calls are all of the last day, and half are on the overview's first page. Nothing is sent."""
    for number in range(ROUTES):
        gateway.put_route(gateway.url, f"route-{number:02}")
    for number in range(BRIDGES):
        gateway.put_manifest(
            f"bridge-{number:04}", MANIFEST, f"route-{number % ROUTES:02}"
        ).raise_for_status()
    chance, start = random.Random(0), time.time() - 80_000
    rows = [
        (
            start + number * 80_000 / CALLS,
            f"bridge-{chance.randrange(chance.choice([25, BRIDGES])):04}",
            "failed" if chance.random() < 0.03 else "ok",
            chance.uniform(5, 400),
        )
        for number in range(CALLS)
    ]
    with closing(sqlite3.connect(gateway.data_dir / "ravensport.db", timeout=30)) as store, store:
        store.executemany(
            "INSERT INTO calls (time, bridge, outcome, duration_ms, key_name, tool, method, path, status,"
            " size)"
            " VALUES (?, ?, ?, ?, 'laptop', 'get_issue', 'GET', '/issues/{number}', 200, 1000)",
            rows,
        )


def measure(label, request, runs=RUNS):
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        response = request()
        times.append((time.perf_counter() - started) * 1000)
        assert response.status_code in (200, 303), response.text
    print(f"{label:48} first {times[0]:6.0f} ms   median {statistics.median(times):6.0f} ms")


def main(spec):
    with (
        tempfile.TemporaryDirectory() as data,
        running_gateway(data) as gateway,
        signed_in(gateway) as console,
    ):
        http, form = console.http, {"csrf": console.csrf}
        print(f"empty, after the first page: {memory_mb(gateway.process.pid):.0f} MB")
        fill(gateway)
        for path in PAGES:
            measure(f"/admin{path}", lambda path=path: http.get(f"/admin{path}"))
        typed = form | {"manifest": MANIFEST, "route": "route-00"}
        measure("check while typing", lambda: http.post("/admin/editor/check", data=typed))
        upload = {"data": form | {"name": "large"}, "files": {"file": spec.read_bytes()}}
        measure("upload the spec", lambda: http.post("/admin/import", **upload), 1)
        measure("picker, before the spec is read", lambda: http.get("/admin/import/large"))
        measure("read the spec", lambda: http.post("/admin/import/large", data=form), 1)
        measure("picker, with every operation", lambda: http.get("/admin/import/large"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
