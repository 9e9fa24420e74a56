"""`config`: how the gateway stands with its config file."""

import sys

import click

from ravensport.cli.admin_client import AdminClient, admin_group, with_admin
from ravensport.cli.output import print_json, say
from ravensport.model.problems import Problem, listing

config = admin_group(
    "config", "Show whether the config file is applied, or hand its entries to the API.", default="status"
)


@config.command()
@with_admin
def status(admin: AdminClient) -> None:
    """Show whether the store holds the gateway's config file. Exits with 1 if it doesn't."""
    found = admin.json("GET", "status")["config"]
    if admin.as_json:
        print_json({"config": found})
    elif found is None:
        say("This gateway runs without a config file.")
    else:
        for problem in found["problems"]:
            file = problem.pop("file")
            say(Problem(**problem).describe(file), severity=problem["severity"])
        verdict = "is applied." if found["applied"] else f"is not applied. {found['reason']}"
        say(f"{found['path']} {verdict}")
    if found and not found["applied"]:
        raise SystemExit(1)


@config.command()
@click.option("--yes", is_flag=True, help="Don't ask, even on a terminal.")
@with_admin
def release(admin: AdminClient, yes: bool) -> None:
    """Hand the config file's routes, bridges and specs to the API.

    They go on serving, with their secrets, settings and keys. An edit to the file, or a start with it,
    takes back those that it declares.
    """
    if not yes and sys.stdin.isatty():
        click.confirm(
            "Hand every entry of the config file to the API, with its secrets?", abort=True, err=True
        )
    answer = admin.json("POST", "config", "release")
    handed = "; ".join(f"{kind} {listing(names)}" for kind, names in answer.items() if names)
    admin.report(
        answer,
        f"Handed to the API: {handed}.\nAn edit to the file, or a start with it, takes back what it declares."
        if handed
        else "The config file owns nothing, so nothing was changed.",
    )
