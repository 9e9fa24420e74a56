"""The explorer as an MCP server on standard input and output."""

import asyncio
import logging
from contextlib import aclosing, suppress
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ravensport import __version__
from ravensport.cli.stdio.host import EnvironmentHost
from ravensport.cli.stdio.settings import ExplorerSettings
from ravensport.gateway.calls.run import Call, hop
from ravensport.model.exchange.request import CallRefused
from ravensport.model.exchange.results import Result
from ravensport.server.mcp.protocol import complete, uncached, unknown
from ravensport.specs.explorer.running import explore
from ravensport.specs.explorer.tools import INSTRUCTIONS, ExplorerTool
from ravensport.specs.subprocesses import collect_rarely
from ravensport.upstream.sender import Sender


def serve_stdio(settings: ExplorerSettings) -> None:
    logging.basicConfig(format="%(levelname)s %(message)s")
    collect_rarely()
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(settings))


async def _serve(settings: ExplorerSettings) -> None:
    tools = settings.options.tools
    async with aclosing(Sender()) as sender:
        host = EnvironmentHost(settings, sender)
        host.cache.start()

        async def list_tools(context: object, params: object) -> Any:
            return uncached({"tools": [tool.listing for tool in tools.values()]})

        async def call_tool(context: object, params: types.CallToolRequestParams) -> Any:
            if params.name not in tools:
                raise unknown("tool", params.name, tools)
            return complete((await _call(host, sender, tools[params.name], params.arguments or {})).as_mcp())

        server: Server[Any] = Server(
            settings.server_name,
            version=__version__,
            instructions=f"{INSTRUCTIONS}\n\n{settings.instructions}".strip(),
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())


async def _call(
    host: EnvironmentHost, sender: Sender, tool: ExplorerTool, arguments: dict[str, Any]
) -> Result:
    try:
        step = await explore(host, tool, arguments)
        if isinstance(step, Result):
            return step
        await hop(sender, step, call := Call())
    except CallRefused as refusal:
        return Result(host.redactor.redact(str(refusal)), is_error=True)
    assert call.result
    return call.result
