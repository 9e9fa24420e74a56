"""A light MCP load client for loopback, which checks every answer, and what a process has used."""

import asyncio
import itertools
import json
import os
import re
import resource
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bench.peers import TOOLS, toolbox_config
from tests.support.gateway import MODERN, eventually
from tests.support.postgresql import free_port

_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")
_ids = itertools.count(1)


@dataclass(frozen=True)
class Target:
    name: str
    pid: int
    port: int
    path: str = "/mcp"
    key: str = "none"


@dataclass(frozen=True)
class Work:
    era: str = MODERN
    method: str = "tools/call"
    kb: int = 1
    delay_ms: int = 0
    clients: int = 32

    def request(self, target, number):
        params, headers = {}, {"Authorization": f"Bearer {target.key}", "MCP-Protocol-Version": self.era}
        if self.method == "tools/call":
            params = {
                "name": "get_item_0",
                "arguments": {"id": f"n{number}x", "kb": self.kb, "delay_ms": self.delay_ms},
            }
        if self.era == MODERN:
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": {"name": "bench", "version": "1"},
            }
            headers |= {"Mcp-Method": self.method} | (
                {"Mcp-Name": params["name"]} if "name" in params else {}
            )
        body = json.dumps({"jsonrpc": "2.0", "id": number, "method": self.method, "params": params})
        headers |= {
            "Host": f"127.0.0.1:{target.port}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "Content-Length": len(body),
        }
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST {target.path} HTTP/1.1\r\n{lines}\r\n{body}".encode()

    def is_right(self, body, number):
        """The whole answer, to this very call. Parsing each would make the client the bottleneck."""
        if self.method == "tools/list":
            return body.count(b'"inputSchema"') == TOOLS
        return (
            b"n%dx" % number in body
            and b"whole" in body
            and len(body) > self.kb * 800
            and b'"isError":true' not in body
        )


@dataclass
class Round:
    latencies: list[float] = field(default_factory=list)
    failures: int = 0
    seconds: float = 0
    cpu_seconds: float = 0

    @property
    def cpu_us(self):
        return self.cpu_seconds / max(len(self.latencies), 1) * 1e6

    @property
    def rate(self):
        return len(self.latencies) / self.seconds

    def percentile_ms(self, share):
        return (
            sorted(self.latencies)[int(len(self.latencies) * share)] * 1000
            if self.latencies
            else float("nan")
        )


async def _read_body(reader, head):
    if length := _LENGTH.search(head):
        return await reader.readexactly(int(length[1]))
    chunks = []
    while size := int(await reader.readline(), 16):
        chunks.append((await reader.readexactly(size + 2))[:-2])
    await reader.readline()
    return b"".join(chunks)


async def run_round(target, work, seconds):
    result = Round()
    connections = [await asyncio.open_connection("127.0.0.1", target.port) for _ in range(work.clients)]

    async def client(position, reader, writer):
        # Independent clients don't start in the same instant, and each counts from its own start.
        await asyncio.sleep(work.delay_ms / 1000 * position / work.clients)
        joined = time.perf_counter()
        try:
            while (sent := time.perf_counter()) < started + seconds:
                writer.write(work.request(target, number := next(_ids)))
                head = await reader.readuntil(b"\r\n\r\n")
                body = await _read_body(reader, head)
                if head.startswith(b"HTTP/1.1 200") and work.is_right(body, number):
                    result.latencies.append(time.perf_counter() - sent)
                else:
                    result.failures += 1
        except (OSError, asyncio.IncompleteReadError):
            result.failures += 1
        result.seconds += (time.perf_counter() - joined) / work.clients
        writer.close()

    started, cpu_before = time.perf_counter(), cpu_seconds(target.pid)
    clients = (client(position, *streams) for position, streams in enumerate(connections))
    await asyncio.wait_for(asyncio.gather(*clients), seconds + 120)
    # What a server leaves for later, such as its log, is part of its cost.
    await asyncio.sleep(0.6)
    result.cpu_seconds = cpu_seconds(target.pid) - cpu_before
    return result


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def allow_many_sockets():
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65_536), hard))


@contextmanager
def running_peer(python, kind, *arguments):
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        command = [python, "-m", "bench.peers", kind, str(listener.fileno()), *arguments]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            try:
                yield Target(kind, process.pid, listener.getsockname()[1])
            finally:
                process.kill()


@contextmanager
def running_toolbox(program, upstream):
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "tools.yaml")).write_text(json.dumps(toolbox_config(upstream)))
        port = free_port()
        options = ["--config", config, "--port", str(port), "--log-level", "ERROR"]
        command = [program, *options, "--disable-version-check", "--disable-reload"]

        def listens():
            assert process.poll() is None, "the Toolbox did not start"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                eventually(listens)
                yield Target("toolbox", process.pid, port)
            finally:
                process.kill()


def target_of(bridge):
    port = int(bridge.gateway.url.rpartition(":")[2])
    return Target("ravensport", bridge.gateway.process.pid, port, f"/api-mcp/{bridge.slug}", bridge.key)
