"""Calls that wait for a person."""

from starlette.responses import Response

from ravensport.gateway.calls.approvals import NOT_WAITING
from ravensport.gateway.registry.errors import NotFound
from ravensport.model.exchange.invisible import spelled_pieces
from ravensport.model.problems import Refused
from ravensport.server.console.pages import Pages, Section
from ravensport.server.console.visit import Visit
from ravensport.server.console.wording import indented

pages = Pages(Section("Approvals", "/approvals", "check"))

_NOTICES = {
    "approve": "Approved. Tell the model to repeat its call, within 15 minutes.",
    "deny": "Denied. Nothing was sent.",
}


@pages.get("/approvals")
async def list_waiting(visit: Visit) -> Response:
    return visit.page("approvals.html", approvals=await visit.services.approvals.pending())


@pages.get("/approvals/{id}")
async def show(visit: Visit) -> Response:
    if not (found := await visit.services.approvals.find(visit.path["id"])):
        raise NotFound(NOT_WAITING)
    approval, request = found
    lines = [f"{request.method} {request.url}", *map(": ".join, request.headers.items())]
    if request.body is not None:
        lines += ["", indented(request.body)]
    return visit.page("approval.html", approval=approval, pieces=spelled_pieces("\n".join(lines)))


@pages.post("/approvals/{id}")
async def decide(visit: Visit) -> Response:
    decision = visit.form["decision"]
    if decision not in _NOTICES:
        raise Refused.because("bad-value", "Choose Approve or Deny.")
    if not await visit.services.approvals.decide(visit.path["id"], approve=decision == "approve"):
        raise NotFound(NOT_WAITING)
    return visit.redirect("/approvals", _NOTICES[decision])
