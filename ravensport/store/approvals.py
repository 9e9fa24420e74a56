"""Calls that wait for a person. The request is held encrypted, and only until the decision."""

import secrets
import time
from dataclasses import asdict, dataclass
from typing import Any, Literal

from sqlalchemy import delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from ravensport.store.database import Database
from ravensport.store.encrypted import delete_encrypted, key_label, read_encrypted, write_encrypted
from ravensport.store.tables import approvals, bridges, keys, routes
from ravensport.store.vault import Vault

APPROVAL_SECONDS = 15 * 60
MAX_PENDING_PER_KEY = 20

Verdict = Literal["approved", "denied", "pending", "full", "stale"]


@dataclass(frozen=True)
class Setup:
    """What a request was planned under. Under any other, its approval is void."""

    bridge_version: int
    route_version: int
    connected_at: float | None
    """A route that was signed in again may act as another account."""


@dataclass(frozen=True)
class ApprovalFacts:
    """What may be stored in the clear."""

    bridge: str
    key_name: str
    tool: str
    method: str
    path: str
    """The template."""
    setup: Setup
    created_at: float


@dataclass(frozen=True)
class Approval:
    id: str
    key_id: str
    facts: ApprovalFacts
    expires_at: float


class ApprovalStore:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    async def use_or_hold(
        self, key_id: str, exact: bytes, facts: ApprovalFacts, shown: dict[str, Any], *, spend: bool
    ) -> tuple[Verdict, str]:
        """The verdict on this exact request. One that has none yet is held for a person."""
        fingerprint = self._vault.fingerprint(exact)
        async with self._database.writing() as connection:
            if not await _is_current(connection, key_id, facts.setup):
                return "stale", ""
            await connection.execute(delete(approvals).where(approvals.c.expires_at <= time.time()))
            waiting = 0
            for row in (await connection.execute(select(approvals).filter_by(key_id=key_id))).all():
                if row.fingerprint == fingerprint:
                    if spend and row.state == "approved":
                        await self._drop(connection, _approval(row))
                    return row.state, row.id
                if _approval(row).facts.setup != facts.setup:
                    await self._drop(connection, _approval(row))
                elif row.state == "pending":
                    waiting += 1
            if waiting >= MAX_PENDING_PER_KEY:
                return "full", ""
            held = Approval(secrets.token_hex(8), key_id, facts, time.time() + APPROVAL_SECONDS)
            await connection.execute(
                insert(approvals).values(**asdict(held), fingerprint=fingerprint, state="pending")
            )
            await write_encrypted(connection, self._vault, _label(held), shown, APPROVAL_SECONDS)
        return "pending", held.id

    async def pending(self) -> list[Approval]:
        query = select(approvals).where(approvals.c.state == "pending", approvals.c.expires_at > time.time())
        async with self._database.reading() as connection:
            return [
                _approval(row) for row in await connection.execute(query.order_by(approvals.c.expires_at))
            ]

    async def held_request(self, approval: Approval) -> dict[str, Any] | None:
        async with self._database.reading() as connection:
            shown: dict[str, Any] | None = await read_encrypted(connection, self._vault, _label(approval))
        return shown

    async def decide(self, approval: Approval, *, approve: bool) -> bool:
        """False if someone else has decided it first."""
        decision = {
            "state": "approved" if approve else "denied",
            "expires_at": time.time() + APPROVAL_SECONDS,
        }
        async with self._database.writing() as connection:
            updated = await connection.execute(
                update(approvals).filter_by(id=approval.id, state="pending").values(decision)
            )
            await write_encrypted(connection, self._vault, _label(approval), None)
        return bool(updated.rowcount)

    async def _drop(self, connection: AsyncConnection, approval: Approval) -> None:
        await connection.execute(delete(approvals).filter_by(id=approval.id))
        await write_encrypted(connection, self._vault, _label(approval), None)


async def void_approvals(connection: AsyncConnection) -> None:
    """For when the secret key changes: no repeat of a call could match its fingerprint any more."""
    for row in (await connection.execute(select(approvals))).all():
        await delete_encrypted(connection, _label(_approval(row)))
    await connection.execute(delete(approvals))


async def _is_current(connection: AsyncConnection, key_id: str, setup: Setup) -> bool:
    """A process hears of another's change a moment late, and must not spend or void an approval meanwhile."""
    versions = select(bridges.c.version, routes.c.version).select_from(keys.join(bridges).join(routes))
    stored = (await connection.execute(versions.where(keys.c.id == key_id))).first()
    return stored is not None and tuple(stored) == (setup.bridge_version, setup.route_version)


def _approval(row: Any) -> Approval:
    facts = ApprovalFacts(**row.facts | {"setup": Setup(**row.facts["setup"])})
    return Approval(row.id, row.key_id, facts, row.expires_at)


def _label(approval: Approval) -> str:
    return f"{key_label(approval.facts.bridge, approval.key_id)}approval:{approval.id}"
