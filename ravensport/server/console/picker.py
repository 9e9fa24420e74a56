"""Import OpenAPI: a spec's operations, picked for a draft or all served through an explorer."""

import json
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from starlette.responses import Response

from ravensport.gateway.registry.bridges import import_manifest
from ravensport.gateway.registry.errors import Conflict, NotFound, Stale, find
from ravensport.model.exchange.slots import mask_tokens
from ravensport.model.manifest.model import MAX_TOOLS
from ravensport.model.problems import Refused
from ravensport.server.console.catalog import Catalog, draft_of, read_catalog
from ravensport.server.console.editor import LIMITS, SECTION, Draft, open_draft
from ravensport.server.console.pages import Pages
from ravensport.server.console.visit import Visit
from ravensport.specs.subprocesses import in_process
from ravensport.store.records import SpecRecord
from ravensport.store.specs import packed_content

pages = Pages(SECTION)

_KEPT_CATALOGS = 4

_catalogs: dict[str, Catalog] = {}
"""By digest, the oldest first."""


@pages.get("/import/{name}")
async def show(visit: Visit) -> Response:
    """At once. If the spec is still to be read, the page then asks for that."""
    return _picker(visit, _catalogs.get(_spec(visit).status.digest))


@pages.post("/import/{name}")
async def read(visit: Visit) -> Response:
    digest, packed = await _content(visit)
    catalog = _catalogs[digest] = _catalogs.get(digest) or await in_process(read_catalog, packed)
    if len(_catalogs) > _KEPT_CATALOGS:
        del _catalogs[next(iter(_catalogs))]
    return _picker(visit, catalog)


@pages.post("/import/{name}/draft")
async def make_draft(visit: Visit) -> Response:
    keys = tuple(dict.fromkeys(visit.form.all("operation")))
    if not 1 <= len(keys) <= MAX_TOOLS:
        raise Refused.because("bad-value", f"Tick from 1 to {MAX_TOOLS} operations, or make an explorer.")
    digest, packed = await _content(visit)
    text = await in_process(draft_of, packed, keys)
    catalog = _catalogs.get(digest)
    route, base_url = _likely_route(visit, catalog), _base_url(_spec(visit), catalog)
    return await open_draft(visit, Draft(text, _free_slug(visit), route, base_url=base_url))


@pages.post("/import/{name}/explorer")
async def make_explorer(visit: Visit) -> Response:
    spec, form = _spec(visit), visit.form
    explorer = {"spec": spec.name, "allowWrite": bool(form["allow_write"])}
    manifest: dict[str, Any] = {"version": 2, "title": mask_tokens(spec.status.title) or spec.name}
    text = json.dumps(manifest | {"explorer": explorer}, indent=2, ensure_ascii=False) + "\n"
    try:
        await import_manifest(
            visit.state, form["slug"], text, form["route"], precondition=lambda version: version is None
        )
    except (Stale, Conflict):
        raise Conflict("A bridge of that name exists. Choose another name.") from None
    return visit.redirect(
        f"/bridges/{form['slug']}/keys", "The explorer is live. Make a key to connect a client to it."
    )


def _spec(visit: Visit) -> SpecRecord:
    return find("spec", visit.path["name"], visit.state.snapshot.specs)


async def _content(visit: Visit) -> tuple[str, bytes]:
    async with visit.state.database.reading() as connection:
        content = await packed_content(connection, _spec(visit).name)
    if content is None:
        raise NotFound(f"This spec has not been fetched yet. {_spec(visit).status.fault or ''}")
    return content


def _picker(visit: Visit, catalog: Catalog | None) -> Response:
    return visit.page(
        "picker.html",
        spec=_spec(visit),
        catalog=catalog,
        limits=LIMITS,
        routes=sorted(visit.state.snapshot.routes),
        route=visit.query.get("route") or _likely_route(visit, catalog),
        base_url=_base_url(_spec(visit), catalog),
        slug=_free_slug(visit),
    )


def _free_slug(visit: Visit) -> str:
    return "" if visit.path["name"] in visit.state.snapshot.bridges else visit.path["name"]


def _base_url(spec: SpecRecord, catalog: Catalog | None) -> str:
    """Empty if the spec gives no full address."""
    with suppress(ValueError):
        url = urljoin(spec.url or "", catalog.server if catalog else "").rstrip("/")
        if catalog and catalog.server and url.startswith(("http://", "https://")):
            return url
    return ""


def _likely_route(visit: Visit, catalog: Catalog | None) -> str:
    """The only one that leads to the spec's server, or else the one that fetches the spec."""
    spec, routes = _spec(visit), visit.state.snapshot.routes
    base_url = _base_url(spec, catalog)
    leading = [name for name, live in routes.items() if live.route.target.root == base_url]
    return leading[0] if len(leading) == 1 else spec.route or ""
