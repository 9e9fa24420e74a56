"""The explorer as an MCP server on standard input and output."""

import asyncio
import logging
import re
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, aclosing, nullcontext, suppress
from typing import Any, cast

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from ravensport import __version__
from ravensport.cli.stdio.host import EnvironmentHost
from ravensport.cli.stdio.settings import ExplorerSettings
from ravensport.cli.stdio.shelf import MemoryShelf
from ravensport.gateway.calls.results import CallResults, Workshop
from ravensport.gateway.calls.run import Call, run_tool
from ravensport.gateway.processes import collect_rarely
from ravensport.model.documents import exact_json
from ravensport.model.exchange.answer import Answer, Intake
from ravensport.model.exchange.redaction import Redactor
from ravensport.model.manifest.model import EXPLORER_INSTRUCTIONS
from ravensport.model.result_reader import ResultReader
from ravensport.model.results.shaping import READER
from ravensport.model.tool import Outgoing, Tool, no_such
from ravensport.specs.explorer.tools import ExplorerHost
from ravensport.upstream.sender import Sender

_FRACTION = re.compile(r"[:,\[]\s*+-?\d++[.eE]")


def serve_stdio(settings: ExplorerSettings) -> None:
    logging.basicConfig(format="%(levelname)s %(message)s")
    collect_rarely()
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(settings))


async def _serve(settings: ExplorerSettings) -> None:
    tools: dict[str, Tool[ExplorerHost]] = {**settings.options.tools, READER: ResultReader(READER)}
    listing = [tool.listing for tool in tools.values()]
    async with aclosing(Sender()) as sender:
        host = EnvironmentHost(settings, sender)
        host.cache.start()
        workshop, stdin = Workshop(MemoryShelf()), _Input()

        async def list_tools(context: object, params: object) -> Any:
            return {"tools": listing, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

        async def call_tool(context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> Any:
            arguments = stdin.exact.pop(context.request_id, params.arguments or {})
            if params.name not in tools:
                raise MCPError(types.INVALID_PARAMS, no_such("tool", params.name, tools))
            gate, results = _OpenGate(sender, host.redactor), CallResults(workshop, "")
            call = await run_tool(tools[params.name], arguments, host, gate, results)
            return call.result.as_mcp(context.protocol_version) | {"resultType": "complete"}

        server: Server[Any] = Server(
            settings.server_name,
            version=__version__,
            instructions=f"{EXPLORER_INSTRUCTIONS}\n\n{settings.instructions}".strip(),
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
        async with stdio_server(cast(Any, stdin.lines())) as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())


class _Input:
    """The SDK rounds each number that it reads, so a call that has a fraction is also read here."""

    def __init__(self) -> None:
        self.exact: dict[object, dict[str, Any]] = {}
        """The arguments of those calls, by their ids."""

    async def lines(self) -> AsyncIterator[str]:
        while line := await asyncio.to_thread(sys.stdin.buffer.readline):
            text = line.decode(errors="replace")
            with suppress(ValueError):
                match _FRACTION.search(text) and exact_json.read(text):
                    case {
                        "method": "tools/call",
                        "id": int(key) | str(key),
                        "params": {"arguments": dict(given)},
                    }:
                        self.exact[key] = given
            yield text


class _OpenGate:
    """The one local client has no limits, approvals or log."""

    def __init__(self, sender: Sender, redactor: Redactor) -> None:
        self._sender = sender
        self._redactor = redactor

    async def enter(self) -> None:
        pass

    async def admit(self, outgoing: Outgoing) -> AbstractContextManager[None]:
        return nullcontext()

    async def send(self, outgoing: Outgoing, intake: Intake) -> Answer:
        return await self._sender.send(outgoing.plan.request, outgoing.target, intake)

    def redact(self, text: str) -> str:
        return self._redactor.redact(text)

    def record(self, call: Call) -> None:
        pass
