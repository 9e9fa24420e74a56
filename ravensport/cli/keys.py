"""`keys` and `client-config`."""

import re
from typing import Any

import click

from ravensport.cli.admin_client import AdminClient, admin_group, with_admin
from ravensport.cli.output import say
from ravensport.model.access import Scopes
from ravensport.server.client_snippets import CLIENTS

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


keys = admin_group("keys", "List, make and revoke the keys of bridges.")


@keys.command("list")
@click.argument("slug", required=False)
@with_admin
def list_keys(admin: AdminClient, slug: str | None) -> None:
    """List the keys of one bridge, or of all."""
    slugs = [found["slug"] for found in admin.json("GET", "bridges")["bridges"]] if slug is None else [slug]
    rows = [
        {"bridge": name, **key}
        for name in slugs
        for key in admin.json("GET", "bridges", name, "keys")["keys"]
    ]
    columns = ("bridge", "id", "kind", "name", "scopes", "created_at", "expires_at", "expired")
    empty = f"There are no keys. Make one: ravensport keys create {slug or 'SLUG'} --name NAME"
    admin.report_list({"keys": rows}, columns, empty, _scopes_cell)


@keys.command()
@click.argument("slug")
@click.option("--name", required=True, help="Who holds it. The call log shows this.")
@click.option("--expires-in", metavar="DURATION", help="Such as 90m, 12h or 30d.")
@click.option("--read-only", is_flag=True, help="Only tools that change nothing.")
@click.option("--tool", "tools", metavar="PATTERN", multiple=True, help="Only these tools, such as 'list_*'.")
@click.option("--rate-limit", metavar="RATE", help="The most calls, such as 60/minute.")
@with_admin
def create(
    admin: AdminClient, slug: str, name: str, expires_in: str | None, tools: tuple[str, ...], **scopes: Any
) -> None:
    """Make a key and print it, this once."""
    wanted = {"name": name, "expires_in_s": None if expires_in is None else _seconds(expires_in)}
    answer = admin.json("POST", "bridges", slug, "keys", json=wanted | scopes | {"tools": tools or None})
    say(f"Made the key {answer['id']}. It is not shown again.", err=True)
    admin.report(answer, answer["key"])


@keys.command()
@click.argument("slug")
@click.argument("key_id", metavar="ID")
@with_admin
def revoke(admin: AdminClient, slug: str, key_id: str) -> None:
    """Revoke a key or an OAuth grant, by the id that `keys list` shows."""
    admin.send("DELETE", "bridges", slug, "keys", key_id)
    admin.report({"revoked": key_id}, f"Revoked the key {key_id}.")


@click.command("client-config")
@click.argument("slug")
@click.option(
    "--client", "client_name", required=True, type=click.Choice(list(CLIENTS), case_sensitive=False)
)
@click.option("--key", help="A key that you already have.")
@click.option("--new-key", metavar="NAME", help="Make a key of this name for the snippet.")
@with_admin
def client_config(
    admin: AdminClient, slug: str, client_name: str, key: str | None, new_key: str | None
) -> None:
    """Print what a client needs to connect to a bridge."""
    if key and new_key:
        raise click.UsageError("Give --key or --new-key, not both.")
    url = admin.json("GET", "bridges", slug)["url"]
    if new_key:
        key = admin.json("POST", "bridges", slug, "keys", json={"name": new_key})["key"]
    client = CLIENTS[client_name]
    snippet = client.snippet(slug, url, key or "YOUR_KEY")
    # The advice goes to standard error, so that the snippet can be piped to a file.
    say(f"{client.title}: {client.where}", err=True)
    if not key:
        say("Replace YOUR_KEY with a key of this bridge, or run this again with --new-key NAME.", err=True)
    admin.report({"client": client_name, "where": client.where, "snippet": snippet}, snippet)


def _scopes_cell(key: dict[str, Any]) -> dict[str, str]:
    return {"scopes": Scopes(**{name: key[name] for name in Scopes.model_fields}).describe()}


def _seconds(duration: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([smhd])", duration)):
        raise click.UsageError("--expires-in is a number with s, m, h or d, such as 30d.")
    return float(match[1]) * _SECONDS[match[2]]
