"""Signing a route in to its OAuth provider, and out."""

from starlette.responses import RedirectResponse, Response

from ravensport.server.console.pages import Pages
from ravensport.server.console.routes import SECTION, route_of, route_page
from ravensport.server.console.visit import PREFIX, Visit

pages = Pages(SECTION)


@pages.post("/routes/{name}/connect")
async def connect(visit: Visit) -> Response:
    name = route_of(visit).record.name
    sign_in = await visit.services.connector.start(name, visit.address, f"{PREFIX}/routes/{name}")
    if sign_in.url and sign_in.redirect_uri:
        # forms.js goes there itself, so the policy's form-action need not name the provider.
        return RedirectResponse(sign_in.url, 303)
    return route_page(visit, device=sign_in if sign_in.url else None)


@pages.get("/routes/{name}/connection")
async def watch(visit: Visit) -> Response:
    """Nothing while the sign-in that the query names is under way, and then the route's page."""
    under_way = route_of(visit).tokens.sign_in
    return Response(status_code=204) if under_way == visit.query.get("sign_in", "") else route_page(visit)


@pages.post("/routes/{name}/disconnect")
async def disconnect(visit: Visit) -> Response:
    return route_page(visit, disconnected=await visit.services.connector.disconnect(visit.path["name"]))
