"""The call log, filtered."""

from starlette.responses import Response

from ravensport.model.exchange.encoding import CONTROL_CHARACTER
from ravensport.server.console.pages import Pages, Section
from ravensport.server.console.visit import Visit

pages = Pages(Section("Calls", "/calls", "calls"))

_PAGE_SIZE = 50
_FILTERS = ("bridge", "key_name", "tool", "outcome")


@pages.get("/calls")
async def show(visit: Visit) -> Response:
    filters = {name: CONTROL_CHARACTER.sub("", visit.query.get(name, "")).strip() for name in _FILTERS}
    page, snapshot = visit.number("page") or 1, visit.state.snapshot
    calls = await visit.services.call_log.recent(_PAGE_SIZE + 1, (page - 1) * _PAGE_SIZE, **filters)
    bridge = snapshot.bridges.get(filters["bridge"])
    key_names = {key.name for key in snapshot.keys_of(bridge.slug)} if bridge else set()
    return visit.page(
        "calls.html",
        calls=calls[:_PAGE_SIZE],
        has_older=len(calls) > _PAGE_SIZE,
        page=page,
        filters=filters,
        suggestions={
            "bridge": sorted(snapshot.bridges),
            "key_name": sorted(key_names | {call.key_name for call in calls}),
            "tool": sorted({*(bridge.tools if bridge else ()), *(call.tool for call in calls)}),
        },
    )
