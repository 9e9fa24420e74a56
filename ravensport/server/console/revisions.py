"""A bridge's history: what each revision changed, and the way back to one."""

from starlette.responses import Response

from ravensport.gateway.registry import bridges
from ravensport.server.console.diff import compare
from ravensport.server.console.overview import SECTION
from ravensport.server.console.pages import Pages
from ravensport.server.console.visit import Visit

pages = Pages(SECTION)

_LISTED = 20


@pages.get("/bridges/{slug}/revisions")
async def show(visit: Visit) -> Response:
    bridge = visit.bridge
    chosen = visit.number("revision") or bridge.record.revision
    text = await bridges.manifest_text(visit.state, bridge.slug, chosen)
    # Against the live text, the diff is what a rollback would do.
    base = bridge.record.revision if "rollback" in visit.query else visit.number("since") or chosen - 1
    base_text = await bridges.manifest_text(visit.state, bridge.slug, base) if base else ""
    history = await bridges.revisions(visit.state, bridge.slug)
    start = max(0, bridge.record.revision - chosen - _LISTED // 2)
    return visit.page(
        "bridge_revisions.html",
        bridge=bridge,
        history=history[start : start + _LISTED],
        chosen=chosen,
        base=base,
        diff=await compare(base_text, text),
    )


@pages.post("/bridges/{slug}/revisions/{revision:int}/rollback")
async def roll_back(visit: Visit) -> Response:
    slug, revision = visit.bridge.slug, int(visit.path["revision"])
    await bridges.roll_back(visit.state, slug, revision, visit.form.precondition)
    notice = f"The text of revision {revision} is live again, as revision {visit.bridge.record.revision}."
    return visit.redirect(f"/bridges/{slug}/revisions", notice)
