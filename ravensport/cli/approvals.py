"""`approvals`."""

import click

from ravensport.cli.admin import Admin, with_admin
from ravensport.cli.output import print_json, print_listing, print_request, say
from ravensport.model.exchange.invisible import spell_out


@click.group(invoke_without_command=True)
@with_admin
def approvals(admin: Admin) -> None:
    """List, approve and deny the calls that wait for a person."""
    _list(admin)


@approvals.command("list")
@with_admin
def list_approvals(admin: Admin) -> None:
    """List the calls that wait."""
    _list(admin)


@approvals.command()
@click.argument("approval_id", metavar="ID")
@with_admin
def show(admin: Admin, approval_id: str) -> None:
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
def approve(admin: Admin, approval_id: str) -> None:
    """Let the same key repeat that call once, within 15 minutes."""
    answer = admin.json("POST", "approvals", approval_id, json={"decision": "approve"})
    admin.report(answer, "Approved. The request is sent when the model repeats its call.")


@approvals.command()
@click.argument("approval_id", metavar="ID")
@with_admin
def deny(admin: Admin, approval_id: str) -> None:
    """Refuse a call."""
    admin.report(admin.json("POST", "approvals", approval_id, json={"decision": "deny"}), "Denied.")


def _list(admin: Admin) -> None:
    answer = admin.json("GET", "approvals")
    if not admin.as_json:
        answer["approvals"] = [found | found["request"] for found in answer["approvals"]]
    columns = ("id", "bridge", "key_name", "tool", "method", "url", "expires_at")
    print_listing(answer, columns, as_json=admin.as_json, empty="No call is waiting.")
