"""A bridge's keys. Only their digests are kept."""

import secrets
import time

from ravensport.gateway.registry.errors import Precondition, check_version, find, unconditional
from ravensport.gateway.state import State
from ravensport.model.access import UNLIMITED, Scopes
from ravensport.store.records import KeyRecord, digest_of


async def create_key(
    state: State,
    slug: str,
    name: str,
    expires_in_s: float | None = None,
    precondition: Precondition = unconditional,
    scopes: Scopes = UNLIMITED,
) -> tuple[KeyRecord, str]:
    """The record, and the key itself, which nothing can show again."""
    key = f"rvp_{secrets.token_urlsafe(32)}"
    now = time.time()
    record = KeyRecord(
        secrets.token_hex(6), slug, name, digest_of(key), now, expires_in_s and now + expires_in_s, scopes
    )
    async with state.change() as (change, snapshot):
        check_version("bridge", find("bridge", slug, snapshot.bridges).record, precondition)
        await change.put_key(record)
    return record, key


async def revoke_key(
    state: State, slug: str, key_id: str, precondition: Precondition = unconditional
) -> None:
    async with state.change() as (change, snapshot):
        check_version("bridge", find("bridge", slug, snapshot.bridges).record, precondition)
        key = snapshot.keys.get(key_id)
        if key is None or key.slug != slug:
            key = find("key", key_id, {key.id: key for key in snapshot.keys_of(slug)})
        await change.delete_key(key)
