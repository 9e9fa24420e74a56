"""Every bridge, and how its last day went."""

import time

from starlette.responses import Response

from ravensport.gateway.config.plan import owned_by_file, release
from ravensport.gateway.snapshot import LiveRoute
from ravensport.server.console.charts import HOURS, Chart
from ravensport.server.console.pages import Pages, Section
from ravensport.server.console.paging import listing_of
from ravensport.server.console.visit import Visit

SECTION = Section("Overview", "", "overview")
pages = Pages(SECTION)


@pages.get("")
async def show(visit: Visit) -> Response:
    snapshot, config = visit.state.snapshot, visit.services.config
    listing = listing_of(visit, snapshot.bridges)
    slugs = [bridge.slug for bridge in listing.entries]
    # A second ahead, so that a call of this instant falls inside the last hour.
    since = time.time() + 1 - HOURS * 3600
    overall, by_bridge = await visit.services.call_log.hourly(since, HOURS, slugs)
    return visit.page(
        "overview.html",
        snapshot=snapshot,
        listing=listing,
        overall=Chart(overall),
        charts={slug: Chart(by_bridge[slug]) for slug in slugs},
        serving=sum(
            not bridge.fault and _can_call(snapshot.routes[bridge.record.route])
            for bridge in snapshot.bridges.values()
        ),
        config=config,
        outcome=await config.outcome() if config else None,
        owned=owned_by_file(snapshot),
    )


@pages.post("/config/release")
async def release_config(visit: Visit) -> Response:
    if await release(visit.state):
        return visit.redirect("", "The config file's entries can be edited here.")
    return visit.redirect("", "The config file owns nothing, so nothing was changed.")


def _can_call(live: LiveRoute) -> bool:
    lacks_token = live.route.token_credential and live.connection[0] in ("needs_sign_in", "failing")
    return not (live.fault or lacks_token)
