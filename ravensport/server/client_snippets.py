"""The command or config that connects each MCP client to a bridge."""

import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Client:
    title: str
    where: str
    render: Callable[[str, str, str], str]

    def snippet(self, slug: str, url: str, key: str) -> str:
        return self.render(slug, url, f"Bearer {key}")


def _claude_code(slug: str, url: str, authorization: str) -> str:
    return _add_command(["claude", "mcp", "add"], slug, url, authorization)


def _gemini_cli(slug: str, url: str, authorization: str) -> str:
    # The default scope would write the key into the project's folder, where it could be committed.
    return _add_command(["gemini", "mcp", "add", "--scope", "user"], slug, url, authorization)


def _add_command(program: list[str], slug: str, url: str, authorization: str) -> str:
    name = slug.lstrip("-") or "ravensport"  # A leading hyphen would read as an option.
    # --header comes last because it takes every word that follows it.
    header = f"Authorization: {authorization}"
    return shlex.join([*program, "--transport", "http", name, url, "--header", header])


def _claude_desktop(slug: str, url: str, authorization: str) -> str:
    # Its config file starts only stdio servers, so mcp-remote relays. On Windows an argument is split
    # at its spaces, so the header's value travels in a variable that mcp-remote expands.
    args = ["-y", "mcp-remote", url, "--transport", "http-only", "--header", "Authorization:${AUTH_HEADER}"]
    if _needs_allow_http(url):
        args.append("--allow-http")
    server = {"command": "npx", "args": args, "env": {"AUTH_HEADER": authorization}}
    return json.dumps({"mcpServers": {slug: server}}, indent=2)


def _needs_allow_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1", "::1")


def _cursor(slug: str, url: str, authorization: str) -> str:
    server = {"url": url, "headers": {"Authorization": authorization}}
    return json.dumps({"mcpServers": {slug: server}}, indent=2)


def _vscode(slug: str, url: str, authorization: str) -> str:
    server = {"type": "http", "url": url, "headers": {"Authorization": authorization}}
    return json.dumps({"servers": {slug: server}}, indent=2)


def _codex(slug: str, url: str, authorization: str) -> str:
    return (
        f"[mcp_servers.{_toml_string(slug)}]\n"
        f"url = {_toml_string(url)}\n"
        f"http_headers = {{ Authorization = {_toml_string(authorization)} }}"
    )


def _toml_string(text: str) -> str:
    # JSON's strings are TOML's, except that TOML refuses escaped surrogate pairs and a bare DEL.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


CLIENTS: Mapping[str, Client] = MappingProxyType(
    {
        "claude-code": Client(
            "Claude Code", "Run in a terminal, in the project that will use it", _claude_code
        ),
        "claude-desktop": Client(
            "Claude Desktop",
            "Merge into claude_desktop_config.json, then restart the app (needs Node.js)",
            _claude_desktop,
        ),
        "cursor": Client("Cursor", "Merge into ~/.cursor/mcp.json", _cursor),
        "vscode": Client(
            "VS Code", 'Merge into the mcp.json that "MCP: Open User Configuration" opens', _vscode
        ),
        "codex": Client("Codex", "Add to ~/.codex/config.toml", _codex),
        "gemini-cli": Client("Gemini CLI", "Run in a terminal", _gemini_cli),
    }
)
