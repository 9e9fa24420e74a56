"""Routes: the list, the form, and a test request."""

from collections import Counter
from typing import Any

from starlette.responses import Response
from yarl import URL

from ravensport.gateway.registry import routes
from ravensport.gateway.registry.errors import Conflict, check_changeable, find
from ravensport.gateway.route_tokens.signing_in import CALLBACK_PATH, SignIn
from ravensport.gateway.route_tokens.signing_out import Forgotten
from ravensport.gateway.snapshot import LiveRoute
from ravensport.server.console.diagnosis import Diagnosis, diagnose
from ravensport.server.console.pages import Pages, Section
from ravensport.server.console.paging import listing_of
from ravensport.server.console.route_form import KINDS, as_typed, kinds_with, read_route
from ravensport.server.console.visit import Visit, within_console

SECTION = Section("Routes", "/routes", "route")
pages = Pages(SECTION)

_TITLES = {name: kind.title for name, kind in KINDS.items()}


@pages.get("/routes")
async def list_routes(visit: Visit) -> Response:
    snapshot = visit.state.snapshot
    return visit.page(
        "routes.html",
        routes=snapshot.routes,
        listing=listing_of(visit, snapshot.routes),
        uses=Counter(bridge.record.route for bridge in snapshot.bridges.values()),
        titles=_TITLES,
    )


@pages.get("/new-route")
async def show_new(visit: Visit) -> Response:
    return visit.page("new_route.html", **_for_form(visit))


@pages.post("/new-route")
async def create(visit: Visit) -> Response:
    name = visit.form["name"]
    if name in visit.state.snapshot.routes:
        raise Conflict("A route of that name exists. Choose another name.")
    await routes.put_route(visit.state, name, read_route(visit.form, None), lambda version: version is None)
    credential = visit.state.snapshot.routes[name].route.token_credential
    needs_person = credential and credential.needs_person
    if back := within_console(visit.form["next"]):
        notice = "The route is stored." + (
            " Connect it under Routes before its first call." if needs_person else ""
        )
        return visit.redirect(str(URL(back).update_query(route=name)), notice)
    step = "Now connect it" if needs_person else "Test it, or make a bridge on it"
    return visit.redirect(f"/routes/{name}", f"The route is stored. {step}.")


@pages.get("/routes/{name}")
async def show(visit: Visit) -> Response:
    return route_page(visit)


@pages.post("/routes/{name}")
async def save(visit: Visit) -> Response:
    live, form = route_of(visit), visit.form
    # First, because the form's rows are read against the stored ones.
    check_changeable("route", live.record, form.precondition)
    name, table = live.record.name, read_route(form, live.route)
    try:
        saved = await routes.put_route(
            visit.state, name, table, form.precondition, sign_out=bool(form["sign_out"])
        )
    except routes.WouldSignOut:
        return visit.page("route_sign_out.html", 409)
    return visit.redirect(f"/routes/{name}", "The route is saved." + await _revoke(visit, saved.forgotten))


@pages.post("/routes/{name}/test")
async def test(visit: Visit) -> Response:
    return route_page(visit, diagnosis=await diagnose(visit.services, route_of(visit), visit.form["path"]))


@pages.post("/routes/{name}/delete")
async def delete(visit: Visit) -> Response:
    name = visit.path["name"]
    forgotten = await routes.delete_route(visit.state, name, visit.form.precondition)
    return visit.redirect("/routes", f"The route {name} is deleted." + await _revoke(visit, forgotten))


async def _revoke(visit: Visit, forgotten: Forgotten | None) -> str:
    """Returns a sentence to add to the notice."""
    return f" {(await forgotten.revoke(visit.services.sender))[1]}" if forgotten else ""


def route_of(visit: Visit) -> LiveRoute:
    return find("route", visit.path["name"], visit.state.snapshot.routes)


def route_page(
    visit: Visit,
    *,
    diagnosis: Diagnosis | None = None,
    device: SignIn | None = None,
    disconnected: tuple[bool, str] | None = None,
) -> Response:
    live = route_of(visit)
    return visit.page(
        "route.html",
        live=live,
        name=live.record.name,
        owner=live.record.owner,
        version=live.record.version,
        fault=live.fault,
        table=live.route.shown(),
        users=sorted(bridge.slug for bridge in routes.bridges_on(live.record.name, visit.state.snapshot)),
        diagnosis=diagnosis,
        device=device,
        disconnected=disconnected,
        **_for_form(visit),
    )


def _for_form(visit: Visit) -> dict[str, Any]:
    callback_url = visit.address + CALLBACK_PATH
    return {"titles": _TITLES, "kinds_with": kinds_with, "as_typed": as_typed, "callback_url": callback_url}
