"""Trying one tool, as a model would call it."""

import time
from typing import Any

from starlette.responses import Response

from ravensport.gateway.registry.errors import Conflict, check_version, find
from ravensport.server.console.arguments import fields_of, read_arguments
from ravensport.server.console.overview import SECTION
from ravensport.server.console.pages import Pages
from ravensport.server.console.visit import Visit
from ravensport.server.http.requests import MAX_CALL_BYTES

pages = Pages(SECTION)


@pages.get("/bridges/{slug}/tools/{tool}")
async def show(visit: Visit) -> Response:
    return _trial(visit, trial=None)


@pages.post("/bridges/{slug}/tools/{tool}", max_bytes=MAX_CALL_BYTES)
async def try_tool(visit: Visit) -> Response:
    bridge, gateway, sends = visit.bridge, visit.services.gateway, bool(visit.form["send"])
    tool = find("tool", visit.path["tool"], bridge.tools)
    # The tool that the page showed as a read may by now be a write.
    check_version("bridge", bridge.record, visit.form.precondition)
    if bridge.fault and sends:
        raise Conflict(f"This bridge is not serving: {bridge.fault}. A preview still works.")
    arguments = read_arguments(fields_of(tool.listing["inputSchema"]), visit.form)
    started = time.perf_counter()
    trial = await gateway.try_tool(visit.state.snapshot.bound(bridge, tool), arguments, dry_run=not sends)
    return _trial(
        visit,
        trial=trial,
        request=trial.request,
        blocks=trial.result.as_mcp()["content"] if trial.result else [],
        milliseconds=(time.perf_counter() - started) * 1000,
    )


def _trial(visit: Visit, **outcome: Any) -> Response:
    listing = find("tool", visit.path["tool"], visit.bridge.tools).listing
    fields = fields_of(listing["inputSchema"])
    return visit.page("trial.html", bridge=visit.bridge, listing=listing, fields=fields, **outcome)
