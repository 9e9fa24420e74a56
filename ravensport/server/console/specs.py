"""Stored specs: adding one, its age, and what last changed in it."""

import re
from itertools import count

from starlette.responses import Response

from ravensport.gateway.registry import specs
from ravensport.gateway.registry.errors import Conflict, Stale, find
from ravensport.model.problems import Refused
from ravensport.model.stored_spec import MAX_SPEC_BYTES, too_large
from ravensport.server.console import editor
from ravensport.server.console.pages import Pages, Section
from ravensport.server.console.paging import listing_of
from ravensport.server.console.visit import Visit
from ravensport.specs.openapi.packing import digest_of_spec
from ravensport.store.records import SpecRecord

pages = Pages(Section("Specs", "/specs", "spec"))

_MAX_FORM_BYTES = MAX_SPEC_BYTES + 16 * 1024


@pages.get("/specs")
async def list_specs(visit: Visit) -> Response:
    stored = visit.state.snapshot.specs
    return visit.page("specs.html", specs=stored, listing=listing_of(visit, stored))


@pages.get("/specs/{name}")
async def show(visit: Visit) -> Response:
    spec = _spec(visit)
    users = [slug for slug, bridge in visit.state.snapshot.bridges.items() if bridge.record.spec == spec.name]
    return visit.page("spec.html", spec=spec, users=sorted(users))


@pages.get("/import")
async def choose(visit: Visit) -> Response:
    snapshot = visit.state.snapshot
    return visit.page(
        "import.html",
        section=editor.SECTION,
        routes=sorted(snapshot.routes),
        recent=sorted(snapshot.specs.values(), key=lambda spec: -spec.status.changed_at)[:8],
    )


@pages.post("/import", max_bytes=_MAX_FORM_BYTES)
async def add(visit: Visit) -> Response:
    form, state = visit.form, visit.state
    file, url, route = form.files.get("file"), form["url"], form["route"] or None
    if bool(file) == bool(url):
        raise Refused.because("missing-field", "Choose a file or give a URL, and not both.")
    if not form["name"] and (same := _already_stored(visit)):
        return visit.redirect(f"/import/{same}")
    # A file's name without its endings, or a URL's host.
    hint = file.name.rpartition(".")[0] if file else re.split("[/:?#]", url.partition("://")[2])[0]
    name = form["name"] or _free_name(visit, hint)
    try:
        if file:
            await specs.put_spec(state, name, _content(visit), form.precondition)
        else:
            await specs.put_spec_from_url(
                state, visit.services.specs.fetcher, name, url, route, form.precondition
            )
    except (Stale, Conflict):
        raise Conflict(
            "A spec of that name exists. Choose another name, or replace it on its page."
        ) from None
    return visit.redirect(f"/import/{name}")


@pages.post("/specs/{name}", max_bytes=_MAX_FORM_BYTES)
async def replace(visit: Visit) -> Response:
    name = _spec(visit).name
    await specs.put_spec(visit.state, name, _content(visit), visit.form.precondition)
    return visit.redirect(f"/specs/{name}", "The spec is replaced.")


@pages.post("/specs/{name}/refresh")
async def refresh(visit: Visit) -> Response:
    before = _spec(visit)
    await visit.services.specs.refresh(before.name)
    status = _spec(visit).status
    notice = "It has not changed." if status.digest == before.status.digest else "A new version was fetched."
    return visit.redirect(f"/specs/{before.name}", "" if status.fault else notice)


@pages.post("/specs/{name}/delete")
async def delete(visit: Visit) -> Response:
    await specs.delete_spec(visit.state, visit.path["name"], visit.form.precondition)
    return visit.redirect("/specs", f"The spec {visit.path['name']} is deleted.")


def _spec(visit: Visit) -> SpecRecord:
    return find("spec", visit.path["name"], visit.state.snapshot.specs)


def _content(visit: Visit) -> bytes:
    if not (file := visit.form.files.get("file")):
        raise Refused.because("missing-field", "Choose a file.")
    if len(file.content) > MAX_SPEC_BYTES:
        raise too_large()
    return file.content


def _already_stored(visit: Visit) -> str | None:
    form = visit.form
    digest = digest_of_spec(form.files["file"].content) if "file" in form.files else None
    for spec in visit.state.snapshot.specs.values():
        is_same = spec.status.digest == digest or (spec.url, spec.route or "") == (form["url"], form["route"])
        if is_same and spec.owner != "none":
            return spec.name
    return None


def _free_name(visit: Visit, hint: str) -> str:
    stem = re.sub("[^a-z0-9]+", "-", hint.lower())[:50].strip("-") or "spec"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in visit.state.snapshot.specs)
