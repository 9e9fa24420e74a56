"""`call` and `calls`."""

from typing import Any

import click

from ravensport.cli.admin_client import AdminClient, with_admin
from ravensport.cli.output import print_json, print_request, say
from ravensport.model.documents import exact_json
from ravensport.model.documents.jsonc import SURROGATE


@click.command()
@click.argument("slug")
@click.argument("tool")
@click.argument("pairs", metavar="[NAME=VALUE]...", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Show the request, secrets masked, and send nothing.")
@with_admin
def call(admin: AdminClient, slug: str, tool: str, pairs: tuple[str, ...], dry_run: bool) -> None:
    """Try one tool. Exits with 1 if the result is an error.

    A VALUE is read by the tool's schema: limit=5 is a number, and tags='["a"]' a list.
    NAME:=JSON sends exactly that JSON, as in due:=null.
    """
    path = ("bridges", slug, "tools", tool, "call")
    arguments = dict(map(_argument, pairs))
    if len(arguments) < len(pairs):
        raise click.UsageError('An argument is given twice. For a list, write NAME=\'["a", "b"]\'.')
    answer = admin.json(
        "POST",
        *path,
        params={"dry_run": dry_run},
        content=exact_json.write(arguments),
        headers={"Content-Type": "application/json"},
    )
    result = answer["result"]
    if admin.as_json:
        print_json(answer)
    elif result:
        first, *notes = result["content"]
        say(first.get("text", f"An image ({first.get('mimeType')}). --json prints it."))
        for note in notes:
            say(note["text"], err=True)
    else:
        print_request(answer["request"])
    if result and result["isError"]:
        raise SystemExit(1)


@click.command()
@click.option("--bridge", help="Only this bridge's calls.")
@click.option("--key", "key_name", help="Only calls with the key of this name.")
@click.option("--tool", help="Only calls of this tool.")
@click.option(
    "--outcome",
    type=click.Choice(
        ["ok", "upstream_error", "failed", "refused", "cancelled", "held", "approved", "denied"]
    ),
)
@click.option("--limit", default=50, show_default=True, help="How many to show.")
@with_admin
def calls(admin: AdminClient, **params: Any) -> None:
    """Show the call log, newest first."""
    columns = (
        "time",
        "bridge",
        "key_name",
        "tool",
        "method",
        "path",
        "status",
        "outcome",
        "duration_ms",
        "size",
    )
    admin.report_list(admin.json("GET", "calls", params=params), columns, "No calls.")


def _argument(pair: str) -> tuple[str, Any]:
    name, equals, value = pair.partition("=")
    if not (name and equals):
        raise click.UsageError("Write each argument as NAME=VALUE.")
    if SURROGATE.search(pair):
        raise click.UsageError("An argument holds bytes that are not UTF-8. Write it as UTF-8 text.")
    if not name.endswith(":"):
        return name, value
    try:
        return name[:-1], exact_json.read(value)
    except ValueError:
        raise click.UsageError(f"What follows {name}= must be JSON.") from None
