"""Where an operator lets an OAuth client use a bridge."""

from starlette.responses import RedirectResponse, Response

from ravensport.server.console.pages import Pages
from ravensport.server.console.scopes import read_name_and_scopes
from ravensport.server.console.visit import Visit
from ravensport.server.oauth_server.consent import read_ticket

pages = Pages()


@pages.get("/consent")
async def show(visit: Visit) -> Response:
    ticket = visit.query.get("request", "")
    request = read_ticket(visit.services, ticket)
    return visit.page(
        "consent.html",
        form_action=[request.redirect_uri],
        request=request,
        ticket=ticket,
        bridge=visit.state.snapshot.bridges[request.slug],
    )


@pages.post("/consent")
async def decide(visit: Visit) -> Response:
    request = read_ticket(visit.services, visit.form["request"])
    if visit.form["decision"] != "allow":
        return RedirectResponse(request.denial_url(), 303)
    return RedirectResponse(await request.approve(visit.services, *read_name_and_scopes(visit.form)), 303)
