"""Encrypts the credentials that stored routes hold among their fixed headers."""

import asyncio
import logging
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from ravensport.model.exchange.slots import holds_a_credential
from ravensport.model.problems import listing
from ravensport.store.change import Change
from ravensport.store.state import read_since
from ravensport.store.tables import routes
from ravensport.store.vault import Vault

logger = logging.getLogger(__name__)


async def seal_clear_headers(connection: AsyncConnection, vault: Vault) -> bool:
    """Whether there were any. Reading a route makes credentials of them, so it is only written back."""
    rows = [
        row
        for row in await connection.execute(select(routes))
        if any(holds_a_credential(*header) for header in row.definition["headers"].items())
    ]
    records = (await read_since(connection, vault, 0)).routes if rows else {}
    change = Change(connection)
    for row in rows:
        # With a fault that the row lacks, its other secrets could not be read, and would be lost.
        if (record := records[row.name]) and record.fault == row.fault:
            await change.put_route(record, vault)
            logger.warning(
                "The route '%s' held %s in the clear. It is encrypted now, but not in backups: replace it.",
                row.name,
                listing(name for name in row.definition["headers"] if name not in record.route.headers),
            )
    return bool(rows)


async def erase_old_pages(file: Path) -> None:
    """SQLite keeps what a row held before. This runs outside a transaction, so not through `Database`."""

    def erase() -> None:
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("VACUUM")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    try:
        await asyncio.to_thread(erase)
    except sqlite3.Error as error:
        logger.warning("Unused pages of %s may still hold it: %s. Run VACUUM on the file.", file, error)
