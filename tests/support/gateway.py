"""A real `ravensport serve` process, and the ways that users reach it."""

import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import httpx

from tests.support.processes import Python, run_python

COMMAND = (sys.executable, "-m", "ravensport")
MODERN = "2026-07-28"
LEGACY = "2025-11-25"

_numbers = itertools.count(1)


def environment(**variables):
    """The test's own environment, without the settings of whoever runs it."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("RAVENSPORT_", "OPENAPI_")) and not name.lower().endswith("_proxy")
    }
    return inherited | {name: str(value) for name, value in variables.items()}


def run_command(*arguments, env=None, **options):
    return run_python([*COMMAND, *map(str, arguments)], env=environment(**env or {}), **options)


def assert_no_traceback(*logs):
    """Shows only the offending lines: a line of JSON holds its whole traceback, and plain text runs on."""
    __tracebackhide__ = True
    found = re.findall(r"^.*Traceback.*(?:\n[ \t].*)*(?:\n[\w.]+(?:: .*)?$)?", "\n".join(logs), re.MULTILINE)
    if found:
        raise AssertionError("\n".join(["The log holds a traceback:", *dict.fromkeys(found)]))


def eventually(condition, seconds=30):
    """The condition's value once it is true."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, "the condition never became true"
        time.sleep(min(0.01 + waited / 10, 0.1))
    return value


def unique(prefix):
    return f"{prefix}-{next(_numbers)}"


def one_tool(request, properties=None, required=(), version=1, **tool):
    """A manifest with the one tool `t`. A property's value is its schema, or just its type."""
    if properties is not None:
        members = {
            name: {"type": kind} if isinstance(kind, str) else kind for name, kind in properties.items()
        }
        tool["inputSchema"] = {"type": "object", "properties": members, "required": list(required)}
    return {
        "version": version,
        "tools": [{"name": "t", "description": "A tool.", "request": request, **tool}],
    }


@dataclass
class ToolResult:
    content: list
    is_error: bool

    @property
    def text(self):
        return self.content[0]["text"]

    @property
    def notes(self):
        return "\n".join(block["text"] for block in self.content[1:])


@dataclass
class Bridge:
    gateway: "Gateway"
    slug: str
    route: str
    key: str

    @property
    def url(self):
        return f"{self.gateway.url}/api-mcp/{self.slug}"

    def post(self, method, params=None, era=MODERN, headers=None):
        """One MCP request, as the HTTP response. A header whose value is None is left out."""
        params = dict(params or {})
        sent = {
            "Authorization": f"Bearer {self.key}",
            "MCP-Protocol-Version": era,
            "Accept": "application/json",
        }
        if era == MODERN:
            prefix = "io.modelcontextprotocol"
            params["_meta"] = {f"{prefix}/protocolVersion": era, f"{prefix}/clientCapabilities": {}}
            sent |= {"Mcp-Method": method, "Mcp-Name": params.get("name", params.get("uri"))}
        sent = {name: value for name, value in (sent | (headers or {})).items() if value is not None}
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.gateway.http.post(self.url, json=message, headers=sent)

    def rpc(self, method, params=None, **options):
        response = self.post(method, params, **options)
        assert "result" in response.json(), response.text
        return response.json()["result"]

    def call(self, arguments=None, tool="t", **options):
        result = self.rpc("tools/call", {"name": tool, "arguments": arguments or {}}, **options)
        return ToolResult(result["content"], result["isError"])


@dataclass
class Gateway:
    process: subprocess.Popen
    url: str
    data_dir: Path
    log_file: Path
    http: httpx.Client
    """Sends no credential."""
    admin: httpx.Client
    """Based at /admin/api, with the admin token."""

    @property
    def log(self):
        return self.log_file.read_text(encoding="utf-8")

    def at_once(self, requests):
        """The answers to these (method, path, headers), side by side, since wrong admin tokens wait."""

        def ask(method, path, headers):
            with closing(HTTPConnection(httpx.URL(self.url).netloc.decode(), timeout=60)) as connection:
                connection.request(method, path, headers=headers)
                answer = connection.getresponse()
                return httpx.Response(answer.status, headers=answer.getheaders(), content=answer.read())

        with ThreadPoolExecutor(min(len(requests), 400)) as pool:
            return list(pool.map(lambda request: ask(*request), requests))

    def put_route(self, base_url, name=None, **route):
        name = name or unique("route")
        response = self.admin.put(f"/routes/{name}", json={"base_url": base_url, **route})
        assert response.is_success, response.text
        return name

    def put_manifest(self, slug, manifest, route=None, **params):
        content = manifest if isinstance(manifest, str | bytes) else json.dumps(manifest)
        return self.admin.put(
            f"/bridges/{slug}", params=({"route": route} if route else {}) | params, content=content
        )

    def new_key(self, slug, name="test", **options):
        response = self.admin.post(f"/bridges/{slug}/keys", json={"name": name, **options})
        assert response.status_code == 201, response.text
        return response.json()["key"]

    def bridge(self, manifest, base_url, **route):
        """A new bridge on a new route, with a key."""
        slug, name = unique("bridge"), self.put_route(base_url, **route)
        response = self.put_manifest(slug, manifest, name)
        assert response.status_code == 201, response.text
        return Bridge(self, slug, name, self.new_key(slug))

    def command(self, *arguments, env=None, **options):
        found = {"RAVENSPORT_URL": self.url, "RAVENSPORT_DATA_DIR": self.data_dir}
        return run_command(*arguments, env=found | (env or {}), **options)


@contextmanager
def running_gateway(data_dir, *options, env=None, popen=Python):
    env = environment(**env or {})
    command = [*COMMAND, "serve", "--port", "0", "--data-dir", str(data_dir), *map(str, options)]
    with tempfile.TemporaryDirectory() as folder, (log_file := Path(folder, "log")).open("wb") as log:
        process = popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def address():
            assert process.poll() is None, log_file.read_text()
            return re.search(r"is serving on (http://[\w.:\[\]]+)", log_file.read_text())

        try:
            url = eventually(address, 60)[1]
            token = env.get("RAVENSPORT_ADMIN_TOKEN") or Path(data_dir, "admin-token").read_text().strip()
            settings = {
                "trust_env": False,
                "timeout": 60,
                "verify": False,
            }  # Plain http; loading CAs is slow.
            with (
                httpx.Client(base_url=url, **settings) as http,
                httpx.Client(
                    base_url=f"{url}/admin/api", headers={"Authorization": f"Bearer {token}"}, **settings
                ) as admin,
            ):
                yield Gateway(process, url, Path(data_dir), log_file, http, admin)
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
