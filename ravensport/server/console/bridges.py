"""A bridge as a model sees it, and its settings."""

from typing import Any

from starlette.responses import Response

from ravensport.gateway.registry import bridges
from ravensport.model.access import ApprovalMode
from ravensport.model.exchange.encoding import as_json
from ravensport.model.manifest import reader
from ravensport.model.manifest.tokens import estimate_tokens
from ravensport.model.problems import Refused
from ravensport.server.console.overview import SECTION
from ravensport.server.console.pages import Pages
from ravensport.server.console.visit import Visit

pages = Pages(SECTION)

_APPROVALS: dict[ApprovalMode, str] = {
    "none": "No calls",
    "destructive": "Destructive calls",
    "write": "All writes",
}


@pages.get("/bridges/{slug}")
async def show(visit: Visit) -> Response:
    bridge = visit.bridge
    listings = [tool.listing for tool in bridge.tools.values()]
    return visit.page(
        "bridge_tools.html",
        bridge=bridge,
        listings=listings,
        tokens=estimate_tokens(as_json(listings)),
        calls=reader.calls_of(bridge.manifest),
    )


@pages.get("/bridges/{slug}/settings")
async def settings(visit: Visit) -> Response:
    routes = sorted(visit.state.snapshot.routes)
    return visit.page("bridge_settings.html", bridge=visit.bridge, routes=routes, approvals=_APPROVALS)


@pages.post("/bridges/{slug}/route")
async def move(visit: Visit) -> Response:
    return await _update(visit, "The bridge is on its new route.", route=visit.form["route"])


@pages.post("/bridges/{slug}/approval")
async def set_approval(visit: Visit) -> Response:
    if (mode := visit.form["approval"]) not in _APPROVALS:
        raise Refused.because("bad-value", "Choose which calls wait from the list.")
    return await _update(visit, f"{_APPROVALS[mode]} now wait for approval.", approval=mode)


@pages.post("/bridges/{slug}/oauth-on")
async def turn_oauth_on(visit: Visit) -> Response:
    return await _update(visit, "OAuth is on.", oauth=True)


@pages.post("/bridges/{slug}/oauth-off")
async def turn_oauth_off(visit: Visit) -> Response:
    return await _update(visit, "OAuth is off. Its grants are suspended, and keys still work.", oauth=False)


@pages.post("/bridges/{slug}/enable")
async def enable(visit: Visit) -> Response:
    return await _update(visit, "The bridge is enabled.", enabled=True)


@pages.post("/bridges/{slug}/disable")
async def disable(visit: Visit) -> Response:
    return await _update(visit, "The bridge is disabled. Its keys are kept.", enabled=False)


@pages.post("/bridges/{slug}/delete")
async def delete(visit: Visit) -> Response:
    slug = visit.bridge.slug
    await bridges.delete_bridge(visit.state, slug, visit.form.precondition)
    return visit.redirect("", f"The bridge {slug} is deleted, with its keys.")


async def _update(visit: Visit, notice: str, **changes: Any) -> Response:
    slug = visit.bridge.slug
    await bridges.update_bridge(visit.state, slug, precondition=visit.form.precondition, **changes)
    return visit.redirect(f"/bridges/{slug}/settings", notice)
