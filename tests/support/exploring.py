"""An explorer on either transport, behind the same few methods."""

import json
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.gateway import COMMAND, LEGACY, Bridge, ToolResult, assert_no_traceback, environment
from tests.support.processes import Python
from tests.support.upstream import http_answer

SHOP = Path(__file__).parents[1] / "specs/explorer/shop.json"


def small_spec(*paths, **members):
    """One GET operation for each path."""
    paths = {path: {"get": {"summary": f"Read {path[1:]}"}} for path in paths}
    return {"openapi": "3.0.3", "info": {"title": "Small", "version": "1"}, "paths": paths, **members}


def publish(upstream, spec, etag):
    """Has the upstream serve a spec, and answer 304 to whoever has it."""

    def behaviour(received, connection):
        is_known = received.headers.get("if-none-match") == etag
        body, status = (b"", 304) if is_known else (json.dumps(spec), 200)
        connection.sendall(http_answer(body, status, {"ETag": etag}))

    upstream.behave(behaviour)


class Explorer:
    """Over a `Bridge` or a `StdioServer`."""

    def __init__(self, server):
        self.server = server

    @property
    def permanent_source(self):
        return "route" if isinstance(self.server, Bridge) else "environment"

    @property
    def tools(self):
        return {tool["name"]: tool for tool in self.server.rpc("tools/list")["tools"]}

    def call(self, tool, /, **arguments):
        result = self.server.rpc("tools/call", {"name": tool, "arguments": arguments})
        return ToolResult(result["content"], result["isError"])

    def text(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert not result.is_error, result.text
        return result.text

    def json(self, tool, /, **arguments):
        return json.loads(self.text(tool, **arguments))

    def refusal(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert result.is_error, result.text
        return result.text


class StdioServer:
    """Reads every line of standard output as protocol, so that anything else there fails."""

    def __init__(self, process, log_file):
        self.process, self._log_file = process, log_file
        hello = {
            "protocolVersion": LEGACY,
            "capabilities": {},
            "clientInfo": {"name": "test", "version": "1"},
        }
        self.greeting = self.rpc("initialize", hello)
        self._send(method="notifications/initialized")

    @property
    def log(self):
        return self._log_file.read_text(encoding="utf-8")

    def rpc(self, method, params=None):
        self._send(id=1, method=method, params=params or {})
        line = self.process.stdout.readline()
        assert line, self.log
        answer = json.loads(line)
        assert "result" in answer, line
        return answer["result"]

    def _send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()


@contextmanager
def stdio_server(variables, command=(*COMMAND, "explore")):
    with tempfile.TemporaryDirectory() as home, (log_file := Path(home, "log")).open("wb") as log:
        env = environment(**{"OPENAPI_CACHE_DIR": home} | variables)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        with Python(command, env=env, **pipes) as process:
            try:
                yield StdioServer(process, log_file)
                rest, _ = process.communicate(timeout=30)
                assert (rest, process.returncode) == (b"", 0)
                assert_no_traceback(log_file.read_text())
            finally:
                process.kill()


@contextmanager
def stdio_explorer(spec=SHOP, **variables):
    """The variables' names lack their OPENAPI_."""
    named = {f"OPENAPI_{name}": value for name, value in ({"SPEC_URL": spec} | variables).items()}
    with stdio_server(named) as server:
        yield Explorer(server)


def bridge_explorer(gateway, base_url, explorer, manifest=None, **route):
    return Explorer(
        gateway.bridge({"version": 2, "explorer": explorer, **(manifest or {})}, base_url, **route)
    )
