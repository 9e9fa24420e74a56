"""A bridge's keys, and the snippets that connect a client."""

from starlette.responses import Response

from ravensport.gateway.registry import keys
from ravensport.model.problems import Refused
from ravensport.server.client_snippets import CLIENTS
from ravensport.server.console.overview import SECTION
from ravensport.server.console.pages import Pages
from ravensport.server.console.scopes import read_name_and_scopes
from ravensport.server.console.visit import Visit

pages = Pages(SECTION)

_DAYS = {"1": "In a day", "7": "In a week", "30": "In 30 days", "90": "In 90 days", "365": "In a year"}


@pages.get("/bridges/{slug}/keys")
async def show(visit: Visit) -> Response:
    return _keys(visit, None)


@pages.post("/bridges/{slug}/keys")
async def create(visit: Visit) -> Response:
    (name, scopes), days = read_name_and_scopes(visit.form), visit.form["days"]
    if days and days not in _DAYS:
        raise Refused.because("bad-value", "Choose when the key expires from the list.")
    seconds = int(days) * 86_400 if days else None
    _, key = await keys.create_key(visit.state, visit.bridge.slug, name, seconds, scopes=scopes)
    return _keys(visit, key)


@pages.post("/bridges/{slug}/keys/{id}/revoke")
async def revoke(visit: Visit) -> Response:
    slug = visit.bridge.slug
    await keys.revoke_key(visit.state, slug, visit.path["id"])
    return visit.redirect(f"/bridges/{slug}/keys", "The key is revoked.")


def _keys(visit: Visit, new_key: str | None) -> Response:
    bridge = visit.bridge
    return visit.page(
        "bridge_keys.html",
        bridge=bridge,
        records=list(visit.state.snapshot.keys_of(bridge.slug))[::-1],
        new_key=new_key,
        clients=CLIENTS,
        lifetimes=_DAYS.items(),
    )
