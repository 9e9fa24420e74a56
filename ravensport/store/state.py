"""Reads routes, bridges, specs, revisions and keys."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import Select, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from ravensport.model.access import UNLIMITED, Scopes
from ravensport.model.routes.grants import Grant
from ravensport.model.routes.model import Route
from ravensport.model.stored_spec import SpecStatus
from ravensport.store.records import (
    BridgeRecord,
    ClientGrant,
    EarlierTokens,
    KeyRecord,
    RevisionRecord,
    RouteRecord,
    SpecRecord,
)
from ravensport.store.tables import bridges, changes, clock, keys, revisions, routes, secrets, specs
from ravensport.store.vault import Vault, WrongKey

Kind = Literal["route", "bridge", "spec"]

ROUTE_LABEL = "route:"
GRANT_LABEL = "grant:"
_OTHER_KEY = "its secrets were stored under another secret key"


@dataclass
class Delta:
    """What changed since a generation. None stands for an entry that was deleted."""

    generation: int
    routes: dict[str, RouteRecord | None] = field(default_factory=dict)
    bridges: dict[str, BridgeRecord | None] = field(default_factory=dict)
    specs: dict[str, SpecRecord | None] = field(default_factory=dict)
    keys: dict[str, list[KeyRecord]] = field(default_factory=lambda: defaultdict(list))
    """All the keys of each changed bridge."""


async def read_since(connection: AsyncConnection, vault: Vault, generation: int) -> Delta:
    delta = Delta((await connection.execute(select(clock.c.generation))).scalar_one())
    if delta.generation == generation:
        return delta

    def changed(kind: Kind) -> Select[Any]:
        return select(changes.c.name).where(changes.c.kind == kind, changes.c.generation > generation)

    delta.routes = dict.fromkeys(await connection.scalars(changed("route")))
    delta.bridges = dict.fromkeys(await connection.scalars(changed("bridge")))
    with_secrets = routes.outerjoin(secrets, secrets.c.label == ROUTE_LABEL + routes.c.name)
    grants = secrets.alias("grants")
    with_secrets = with_secrets.outerjoin(grants, grants.c.label == GRANT_LABEL + routes.c.name)
    query = select(routes, secrets.c.sealed, grants.c.sealed.label("sealed_grant")).select_from(with_secrets)
    query = query.where(routes.c.name.in_(changed("route")))
    for row in await connection.execute(query):
        delta.routes[row.name] = _route_record(row, vault)
    current = (revisions.c.slug == bridges.c.slug) & (revisions.c.revision == bridges.c.revision)
    query = (
        select(bridges, revisions.c.manifest)
        .join(revisions, current)
        .where(bridges.c.slug.in_(changed("bridge")))
    )
    for row in await connection.execute(query):
        text = row.manifest.decode()
        delta.bridges[row.slug] = BridgeRecord(
            row.slug,
            row.route,
            row.revision,
            row.enabled,
            row.owner,
            text,
            row.version,
            row.spec,
            row.oauth,
            row.approval,
        )
    for row in await connection.execute(
        select(keys).where(keys.c.slug.in_(changed("bridge"))).order_by(keys.c.created_at)
    ):
        delta.keys[row.slug].append(_key_record(row))
    delta.specs = dict.fromkeys(await connection.scalars(changed("spec")))
    for row in await connection.execute(select(specs).where(specs.c.name.in_(changed("spec")))):
        delta.specs[row.name] = SpecRecord(
            row.name, row.owner, row.url, row.route, SpecStatus(**row.status), row.version
        )
    return delta


def _key_record(row: Any) -> KeyRecord:
    scopes = Scopes.model_validate(row.scopes) if row.scopes else UNLIMITED
    client = row.client and ClientGrant(
        **row.client | {"earlier": tuple(EarlierTokens(*tokens) for tokens in row.client["earlier"])}
    )
    return KeyRecord(**{**row._mapping, "scopes": scopes, "client": client})


def _route_record(row: Any, vault: Vault) -> RouteRecord:
    route, fault, grant = Route.model_validate(row.definition), row.fault, None
    try:
        if row.sealed:
            route = route.with_secrets(vault.unseal(ROUTE_LABEL + row.name, row.sealed))
        if row.sealed_grant:
            grant = Grant(**vault.unseal(GRANT_LABEL + row.name, row.sealed_grant))
    except WrongKey:
        fault = _OTHER_KEY
    return RouteRecord(row.name, route, row.owner, fault, row.version, grant)


async def list_revisions(connection: AsyncConnection, slug: str) -> list[RevisionRecord]:
    columns = (
        revisions.c.revision,
        revisions.c.source,
        revisions.c.created_at,
        func.length(revisions.c.manifest),
    )
    rows = await connection.execute(
        select(*columns).where(revisions.c.slug == slug).order_by(revisions.c.revision.desc())
    )
    return [RevisionRecord(*row) for row in rows]


async def revision_text(connection: AsyncConnection, slug: str, revision: int) -> str | None:
    query = select(revisions.c.manifest).where(revisions.c.slug == slug, revisions.c.revision == revision)
    manifest: bytes | None = await connection.scalar(query)
    return manifest.decode() if manifest else None
