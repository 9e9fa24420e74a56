"""The servers that `bench.speed` runs beside RavensPort, and the API behind all of them.

python -m bench.peers upstream|fastmcp|forwarder SOCKET_FD [UPSTREAM_URL]
"""

import asyncio
import gc
import json
import socket
import sys
from urllib.parse import parse_qs

import uvicorn
import uvloop

TOOLS = 64
TOKEN = "bench-0123456789abcdefghij"
PARAMETERS = {
    "id": {"type": "string", "description": "The item's id, from an earlier listing."},
    "kb": {"type": "integer", "minimum": 1, "description": "How large the answer is, in kilobytes."},
    "delay_ms": {"type": "integer", "minimum": 0, "description": "How long the API takes."},
}
DESCRIPTION = "Returns one item of this collection, with its name, its owner and its tags."


def manifest(tools=TOOLS):
    return {
        "tools": [
            {
                "name": f"get_item_{number}",
                "description": DESCRIPTION,
                "readOnly": True,
                "inputSchema": {"type": "object", "properties": PARAMETERS, "required": ["id"]},
                "request": {"path": f"/c{number}/{{id}}", "query": {"kb": "{kb}", "delay_ms": "{delay_ms}"}},
            }
            for number in range(tools)
        ]
    }


def openapi():
    parameters = [
        {"name": name, "in": "path" if name == "id" else "query", "required": name == "id", "schema": schema}
        for name, schema in PARAMETERS.items()
    ]
    operation = {
        "summary": DESCRIPTION,
        "parameters": parameters,
        "responses": {"200": {"description": "OK"}},
    }
    paths = {
        f"/c{number}/{{id}}": {"get": {"operationId": f"get_item_{number}", **operation}}
        for number in range(TOOLS)
    }
    return {"openapi": "3.1.0", "info": {"title": "Items", "version": "1"}, "paths": paths}


def toolbox_config(upstream):
    """For Google's MCP Toolbox, which reads JSON as the YAML that it is."""
    path, *query = (
        {"name": name, "type": schema["type"], "description": schema["description"]}
        for name, schema in PARAMETERS.items()
    )
    tool = {"kind": "http", "source": "api", "method": "GET", "description": DESCRIPTION}
    tool |= {"pathParams": [path], "queryParams": query}
    source = {"kind": "http", "baseUrl": upstream, "headers": {"Authorization": f"Bearer {TOKEN}"}}
    return {
        "sources": {"api": source | {"allowPrivateNetworks": True}},
        "tools": {
            f"get_item_{number}": tool | {"path": f"/c{number}/{{{{.id}}}}"} for number in range(TOOLS)
        },
    }


def items_json(kb):
    item = {
        "id": 12345,
        "name": "A plain name",
        "owner": {"login": "someone"},
        "tags": ["one", "two"],
        "open": True,
    }
    return json.dumps([item] * (kb * 1000 // (len(json.dumps(item)) + 2))).encode()


async def serve_upstream(listener):
    """As little HTTP as will do, so that it leaves the processor to the server being measured."""
    items = {}

    async def answer(reader, writer):
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                path, _, query = head.split(" ", 2)[1].partition("?")
                wanted = {name: int(values[0]) for name, values in parse_qs(query).items()}
                if wanted.get("delay_ms"):
                    await asyncio.sleep(wanted["delay_ms"] / 1000)
                if wanted["kb"] not in items:
                    items[wanted["kb"]] = items_json(wanted["kb"])
                body = b'{"id":"%b","items":%b,"end":"whole"}' % (
                    path.rpartition("/")[2].encode(),
                    items[wanted["kb"]],
                )
                status = b"200 OK" if TOKEN in head else b"401 Unauthorized"
                writer.write(
                    b"HTTP/1.1 %b\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"
                    % (status, len(body), body)
                )
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    await (await asyncio.start_server(answer, sock=listener, backlog=4096)).serve_forever()


def fastmcp_app(upstream):
    """Everything that it lets one turn off for speed is off."""
    import fastmcp
    import httpx2

    fastmcp.settings.telemetry_mode = "off"
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=32)
    client = httpx2.AsyncClient(
        base_url=upstream,
        headers={"Authorization": f"Bearer {TOKEN}"},
        limits=limits,
        timeout=60,
        trust_env=False,
    )
    server = fastmcp.FastMCP.from_openapi(
        openapi(), client, validate_output=False, forward_client_headers=False, dereference_schemas=False
    )
    return server.http_app(path="/mcp", json_response=True, stateless_http=True)


def _session(upstream):
    import aiohttp

    headers = {"Authorization": f"Bearer {TOKEN}"}
    return aiohttp.ClientSession(upstream, connector=aiohttp.TCPConnector(limit=0), headers=headers)


async def _forward(session, arguments):
    async with session.get(f"/c0/{arguments.pop('id')}", params=arguments) as response:
        text = (await response.read()).decode()
    return {"content": [{"type": "text", "text": text}], "isError": not response.ok, "resultType": "complete"}


def forwarder_app(upstream):
    """The floor: one request in, one out, and the answer in a JSON-RPC envelope. No MCP and no checks."""
    session = _session(upstream)

    async def app(scope, receive, send):
        if scope["type"] != "http":
            return
        message = json.loads((await receive())["body"])
        result = await _forward(session, message["params"]["arguments"])
        body = json.dumps(
            {"jsonrpc": "2.0", "id": message["id"], "result": result}, separators=(",", ":")
        ).encode()
        await send(
            {
                "type": "http.response.start",
                "status": 200,
                "headers": [(b"content-length", b"%d" % len(body))],
            }
        )
        await send({"type": "http.response.body", "body": body})

    return app


async def main(kind, descriptor, upstream=None):
    listener = socket.socket(fileno=int(descriptor))
    if kind == "upstream":
        await serve_upstream(listener)
    app = {"fastmcp": fastmcp_app, "forwarder": forwarder_app}[kind](upstream)
    # The same help with garbage collection that RavensPort gives itself.
    gc.freeze()
    gc.set_threshold(10_000)
    config = uvicorn.Config(app, access_log=False, log_level="error", timeout_keep_alive=130)
    await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
