"""`admin-token` and `secrets`: commands that work on the data folder itself."""

import asyncio
import sys
from pathlib import Path

import click

from ravensport.cli.options import data_dir_option, setup_errors
from ravensport.cli.output import say
from ravensport.model.problems import listing
from ravensport.runtime.settings import load_settings


@click.command("admin-token")
@data_dir_option
def admin_token(data_dir: Path | None) -> None:
    """Print the admin token."""
    with setup_errors():
        click.echo(load_settings(data_dir=data_dir).existing_admin_token())


@click.group()
def secrets() -> None:
    """Look after the stored secrets."""


@secrets.command()
@data_dir_option
@click.option("--yes", is_flag=True, help="Don't ask.")
def reset(data_dir: Path | None, yes: bool) -> None:
    """Clear every stored secret, for when the secret key is lost. All else is kept."""
    from ravensport.store.opening import reset_secrets

    if not yes:
        if not sys.stdin.isatty():
            raise click.UsageError(
                "This clears every secret for good. Without a terminal, confirm with --yes."
            )
        click.confirm("Clear the secrets of every route? They cannot be brought back.", abort=True)
    with setup_errors():
        names = asyncio.run(reset_secrets(load_settings(data_dir=data_dir)))
    say(f"Cleared the secrets of these routes: {listing(names, len(names))}.")
    say("Start the gateway and store them again. The config file's routes get theirs from the file.")
    say("Clients that signed in with OAuth must connect again.")


@secrets.command()
@data_dir_option
def rotate(data_dir: Path | None) -> None:
    """Re-encrypt the store under a new secret key. It can be interrupted without loss.

    A key in the data folder is replaced there, and the old one kept beside it for earlier backups. For one
    in the environment, set RAVENSPORT_NEW_SECRET_KEY too.
    """
    from ravensport.store.rotation import rotate_secret_key

    with setup_errors():
        settings = load_settings(data_dir=data_dir)
        asyncio.run(rotate_secret_key(settings))
        step = (
            "Set RAVENSPORT_SECRET_KEY to it, and restart" if settings.supplied("secret_key") else "Restart"
        )
    say(f"The store is under the new key. {step} every gateway.")
