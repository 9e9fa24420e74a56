import json
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from ravensport.server.client_snippets import CLIENTS

URL = "https://gateway.example.com/api-mcp/tasks"
KEY = "the-key_123"
COMMANDS = {
    "claude-code": ["claude", "mcp", "add", "--transport", "http"],
    "gemini-cli": ["gemini", "mcp", "add", "--scope", "user", "--transport", "http"],
}
HOSTILE = [
    "two words",
    "'; echo injected; '",
    "$(echo injected) `echo injected` $HOME * ~ & #",
    '", "command": "injected',
    '"\n[mcp_servers.injected]\n',
    "back\\slash\\",
    "\t\r\x1b\x7f",
    "é \u2028 🐦",
    "[",
]


def parse(name, snippet):
    if name in COMMANDS:
        return shlex.split(snippet)
    return tomllib.loads(snippet) if name == "codex" else json.loads(snippet)


def expected(name, url, key):
    if name in COMMANDS:
        return [*COMMANDS[name], "tasks", url, "--header", f"Authorization: Bearer {key}"]
    headers = {"Authorization": f"Bearer {key}"}
    relay = {
        "command": "npx",
        "args": [
            "-y",
            "mcp-remote",
            url,
            "--transport",
            "http-only",
            "--header",
            "Authorization:${AUTH_HEADER}",
        ],
        "env": {"AUTH_HEADER": f"Bearer {key}"},
    }
    return {
        "claude-desktop": {"mcpServers": {"tasks": relay}},
        "cursor": {"mcpServers": {"tasks": {"url": url, "headers": headers}}},
        "vscode": {"servers": {"tasks": {"type": "http", "url": url, "headers": headers}}},
        "codex": {"mcp_servers": {"tasks": {"url": url, "http_headers": headers}}},
    }[name]


def relay_args(url):
    return json.loads(CLIENTS["claude-desktop"].snippet("tasks", url, KEY))["mcpServers"]["tasks"]["args"]


def test_the_names_are_those_that_scripts_rely_on():
    assert list(CLIENTS) == ["claude-code", "claude-desktop", "cursor", "vscode", "codex", "gemini-cli"]


@pytest.mark.parametrize("name", CLIENTS)
def test_a_snippet_has_its_clients_format(name):
    assert parse(name, CLIENTS[name].snippet("tasks", URL, KEY)) == expected(name, URL, KEY)


@pytest.mark.parametrize("text", HOSTILE)
@pytest.mark.parametrize("name", CLIENTS)
def test_a_hostile_url_and_key_stay_text(name, text):
    url = f"https://{text}"
    assert parse(name, CLIENTS[name].snippet("tasks", url, text)) == expected(name, url, text)


@pytest.mark.skipif(shutil.which("sh") is None, reason="needs a POSIX shell")
@pytest.mark.parametrize("name", COMMANDS)
def test_a_real_shell_passes_hostile_values_whole(name):
    text = "".join(HOSTILE)
    script = f"printf '%s\\0' {CLIENTS[name].snippet('tasks', URL + text, text)}"
    printed = subprocess.run(["sh", "-c", script], capture_output=True, check=True).stdout
    assert printed.decode().split("\0")[:-1] == expected(name, URL + text, text)


@pytest.mark.parametrize(("slug", "server_name"), [("--help", "help"), ("-", "ravensport")])
@pytest.mark.parametrize("name", COMMANDS)
def test_a_slug_is_never_taken_for_an_option(name, slug, server_name):
    words = shlex.split(CLIENTS[name].snippet(slug, URL, KEY))
    assert words[len(COMMANDS[name])] == server_name


@pytest.mark.parametrize(
    ("origin", "allowed"),
    [
        ("https://gateway.example.com", False),
        ("http://localhost:5559", False),
        ("http://127.0.0.1:5559", False),
        ("http://[::1]:5559", False),
        ("http://localhost.example.com", True),
        ("HTTP://gateway.example.com", True),
    ],
)
def test_the_relay_is_allowed_plain_http_only_where_it_would_refuse(origin, allowed):
    assert ("--allow-http" in relay_args(f"{origin}/api-mcp/tasks")) == allowed


def test_no_argument_of_the_relay_holds_a_space_or_the_key():
    assert not [argument for argument in relay_args(URL) if " " in argument or KEY in argument]


@pytest.mark.parametrize("name", CLIENTS)
def test_the_manual_lists_the_client(name):
    manual = (Path(__file__).parents[2] / "docs" / "clients.md").read_text(encoding="utf-8")
    assert f"| `{name}` | {CLIENTS[name].title} |" in manual
