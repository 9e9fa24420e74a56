import json
from dataclasses import replace

from tests.support.access import SECRET, hold, keys_of, tool_names, waiting


def test_a_scoped_key_is_made_and_listed(gateway, bridge):
    scopes = ("--read-only", "--tool", "list_*", "--tool", "add_*", "--rate-limit", "9/minute")
    made = gateway.command("keys", "create", bridge.slug, "--name", "desk", *scopes)
    assert tool_names(replace(bridge, key=made.stdout.strip())) == ["list_notes"]
    assert "read-only; list_*, add_*; 9/minute" in gateway.command("keys", "list", bridge.slug).stdout


def test_a_bad_scope_makes_no_key(gateway, bridge):
    refused = gateway.command("keys", "create", bridge.slug, "--name", "desk", "--rate-limit", "fast")
    assert (refused.returncode, len(keys_of(bridge))) == (1, 1)
    assert "such as 60/minute" in refused.stderr


def test_calls_are_shown_approved_and_denied(gateway, bridge, upstream):
    changed = gateway.command("bridges", "set", bridge.slug, "--approval", "write", "--oauth", "--json")
    assert json.loads(changed.stdout).items() >= {"approval": "write", "oauth": True}.items()
    assert (
        "OAuth is on. Calls that need approval: write."
        in gateway.command("bridges", "show", bridge.slug).stdout
    )
    arguments = {"text": "pay \u202e001\x9b\u200b"}
    approved, denied = hold(bridge, arguments), hold(bridge, tool="purge_notes")
    [row] = [line for line in gateway.command("approvals").stdout.splitlines() if denied in line]
    assert row.split()[1:6] == [bridge.slug, "test", "purge_notes", "POST", f"{upstream.url}/purge"]
    shown = gateway.command("approvals", "show", approved).stdout
    assert '{"text":"pay <U+202E>001<U+009B><U+200B>"}' in shown
    assert SECRET not in shown
    assert gateway.command("approvals", "approve", approved).returncode == 0
    assert gateway.command("approvals", "deny", denied).returncode == 0
    assert waiting(bridge) == []
    assert [bridge.call(arguments, "add_note").is_error, bridge.call(tool="purge_notes").is_error] == [
        False,
        True,
    ]
    assert "No such call is waiting" in gateway.command("approvals", "approve", denied).stderr
