"""`approvals`."""

from operator import itemgetter

import click

from ravensport.cli.admin_client import AdminClient, admin_group, with_admin
from ravensport.cli.output import print_json, print_request, say
from ravensport.model.exchange.invisible import spell_out

approvals = admin_group("approvals", "List, approve and deny the calls that wait for a person.")


@approvals.command("list")
@with_admin
def list_approvals(admin: AdminClient) -> None:
    """List the calls that wait."""
    columns = ("id", "bridge", "key_name", "tool", "method", "url", "expires_at")
    admin.report_list(admin.json("GET", "approvals"), columns, "No call is waiting.", itemgetter("request"))


@approvals.command()
@click.argument("approval_id", metavar="ID")
@with_admin
def show(admin: AdminClient, approval_id: str) -> None:
    """Print the exact request, with secrets masked and invisible characters spelled out."""
    approval = admin.json("GET", "approvals", approval_id)
    if admin.as_json:
        print_json(approval)
    else:
        say(f"The key '{approval['key_name']}' called {approval['tool']} on '{approval['bridge']}':\n")
        request = approval["request"]
        headers = {name: spell_out(value) for name, value in request["headers"].items()}
        print_request(request | {"headers": headers, "body": request["body"] and spell_out(request["body"])})


@approvals.command()
@click.argument("approval_id", metavar="ID")
@with_admin
def approve(admin: AdminClient, approval_id: str) -> None:
    """Let the same key repeat that call once, within 15 minutes."""
    answer = admin.json("POST", "approvals", approval_id, json={"decision": "approve"})
    admin.report(answer, "Approved. The request is sent when the model repeats its call.")


@approvals.command()
@click.argument("approval_id", metavar="ID")
@with_admin
def deny(admin: AdminClient, approval_id: str) -> None:
    """Refuse a call."""
    admin.report(admin.json("POST", "approvals", approval_id, json={"decision": "deny"}), "Denied.")
