"""`store`: commands that copy the database."""

import asyncio
from pathlib import Path

import click

from ravensport.cli.options import data_dir_option, setup_errors
from ravensport.cli.output import say
from ravensport.runtime.settings import load_settings


@click.group()
def store() -> None:
    """Back up the SQLite store, or move it to PostgreSQL."""


@store.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@data_dir_option
def backup(file: Path, data_dir: Path | None) -> None:
    """Write the SQLite store to a new FILE. The gateway may go on serving."""
    from ravensport.store.copying import back_up

    with setup_errors():
        asyncio.run(back_up(load_settings(data_dir=data_dir), file))
    say(f"Wrote {file}. Its secrets open only with the secret key, which is not in it.")


@store.command()
@click.option(
    "--to", metavar="URL", help="The PostgreSQL database. A password is safer in [RAVENSPORT_DATABASE_URL]."
)
@data_dir_option
def copy(to: str | None, data_dir: Path | None) -> None:
    """Copy the SQLite store to an empty PostgreSQL database, whole or not at all.

    Stop the gateway first: what it changes afterwards is not in the copy.
    """
    from ravensport.store.copying import copy_to_postgresql

    with setup_errors():
        counts = asyncio.run(copy_to_postgresql(load_settings(data_dir=data_dir), to))
    shown = ", ".join(f"{name}: {counts[name]:,}" for name in ("routes", "bridges", "specs", "keys", "calls"))
    say(f"Copied the store ({shown}).")
    say(
        "Start the gateway with RAVENSPORT_DATABASE_URL, RAVENSPORT_ADMIN_TOKEN"
        " and the same RAVENSPORT_SECRET_KEY."
    )
