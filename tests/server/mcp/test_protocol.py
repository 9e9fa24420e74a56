"""A bridge as the official client sees it, in both eras."""

import asyncio

import pytest
from mcp.shared.exceptions import MCPError

from tests.support.gateway import LEGACY, MODERN, one_tool
from tests.support.mcp_client import connected

MANIFEST = one_tool({"path": "/notes/{id}"}, {"id": "integer"}, ["id"], title="Read", readOnly=True) | {
    "title": "Notes",
    "instructions": "Start with t.",
    "prompts": [
        {
            "name": "review",
            "description": "Reviews a note.",
            "arguments": [{"name": "id", "required": True}, {"name": "focus"}],
            "messages": [
                {"content": "Review {id}.{focus}"},
                {"role": "assistant", "content": "Reading {id}."},
            ],
        }
    ],
    "skills": [{"name": "tidy-up", "title": "Tidy up", "description": "How.", "content": "# Tidy {all}\n"}],
}


@pytest.fixture
def bridge(gateway, upstream):
    return gateway.bridge(MANIFEST, upstream.url)


@pytest.fixture
def ask(bridge, era):
    """What `question(client)` gives on a new connection, or the protocol error that it raises."""

    async def session(question):
        async with connected(bridge.url, bridge.key, era) as client:
            try:
                return await question(client)
            except MCPError as error:
                return error

    return lambda question: asyncio.run(session(question))


def test_a_bridge_has_its_own_name_and_instructions(gateway, upstream, bridge, ask):
    async def introduction(client):
        return client.server_info.name, client.server_info.title, client.instructions

    gateway.bridge(MANIFEST | {"instructions": "Another."}, upstream.url).rpc("tools/list")
    assert ask(introduction) == (bridge.slug, "Notes", "Start with t.")


def test_tools_are_listed_and_called(ask, upstream):
    [tool] = ask(lambda client: client.list_tools()).tools
    assert (tool.name, tool.title, tool.annotations.read_only_hint) == ("t", "Read", True)
    assert tool.input_schema == MANIFEST["tools"][0]["inputSchema"]
    upstream.answer('{"text": "hi"}')
    result = ask(lambda client: client.call_tool("t", {"id": 10**30 + 1}))
    assert (result.is_error, result.content[0].text) == (False, '{"text": "hi"}')
    assert upstream.last.target == f"/notes/{10**30 + 1}"


def test_a_bad_argument_is_a_tool_error(ask, upstream):
    result = ask(lambda client: client.call_tool("t", {"id": "seven"}))
    assert result.is_error
    assert "'id'" in result.content[0].text
    assert not upstream.requests


def test_prompts_are_listed_and_filled(ask):
    [prompt] = ask(lambda client: client.list_prompts()).prompts
    assert [(found.name, found.required) for found in prompt.arguments] == [("id", True), ("focus", False)]
    filled = ask(lambda client: client.get_prompt("review", {"id": "{focus}"}))
    assert [(message.role, message.content.text) for message in filled.messages] == [
        ("user", "Review {focus}."),
        ("assistant", "Reading {focus}."),
    ]


def test_skills_are_markdown_resources(bridge, ask):
    uri = f"skill://{bridge.slug}/tidy-up"
    [skill] = ask(lambda client: client.list_resources()).resources
    assert (skill.uri, skill.name, skill.title, skill.mime_type) == (
        uri,
        "tidy-up",
        "Tidy up",
        "text/markdown",
    )
    [content] = ask(lambda client: client.read_resource(uri)).contents
    assert (content.text, content.mime_type) == ("# Tidy {all}\n", "text/markdown")
    assert ask(lambda client: client.list_resource_templates()).resource_templates == []


@pytest.mark.parametrize(
    ("question", "named"),
    [
        (lambda client: client.call_tool("missing"), "Unknown tool: missing"),
        (lambda client: client.get_prompt("reviw"), "review"),
        (lambda client: client.get_prompt("review"), "'id'"),
    ],
)
def test_an_unknown_name_or_a_missing_prompt_argument_is_a_protocol_error(ask, question, named):
    error = ask(question)
    assert error.code == -32602
    assert named in error.message


def test_the_skill_of_another_bridge_is_not_found(gateway, upstream, ask, era):
    other = gateway.bridge(MANIFEST, upstream.url)
    error = ask(lambda client: client.read_resource(f"skill://{other.slug}/tidy-up"))
    assert error.code == {LEGACY: -32002, MODERN: -32602}[era]


def test_a_new_import_is_live_on_the_next_call_of_a_connected_client(gateway, upstream, bridge, ask):
    changed = one_tool({"path": "/changed"})
    changed["tools"].append({"name": "added", "description": "New.", "request": {"path": "/added"}})

    async def across_an_import(client):
        await client.list_tools()
        await client.call_tool("t", {"id": 1})
        assert gateway.put_manifest(bridge.slug, changed, bridge.route).status_code == 200
        await client.call_tool("t")
        await client.call_tool("added")
        return [tool.name for tool in (await client.list_tools()).tools]

    assert ask(across_an_import) == ["t", "added"]
    assert [found.target for found in upstream.requests] == ["/notes/1", "/changed", "/added"]


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", LEGACY])
def test_older_clients_get_their_version_and_no_session(bridge, version):
    hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "old", "version": "1"}}
    response = bridge.post("initialize", hello, era=None)
    assert response.json()["result"]["protocolVersion"] == version
    assert set(response.json()["result"]["capabilities"]) >= {"tools", "prompts", "resources"}
    assert "mcp-session-id" not in response.headers
    assert bridge.call({"id": 1}, era=version).text == "{}"


def test_a_trailing_slash_is_served_without_a_redirect(gateway, bridge, era):
    bridge.slug += "/"
    assert bridge.post("tools/list", era=era).status_code == 200
    bridge.slug += "/"
    assert bridge.post("tools/list", era=era).status_code == 404


@pytest.mark.parametrize(
    "method", ["tools/list", "prompts/list", "resources/list", "resources/templates/list"]
)
def test_a_cursor_that_was_never_given_out_is_refused(bridge, era, method):
    assert bridge.post(method, {"cursor": "junk"}, era).json()["error"]["code"] == -32602
    assert bridge.rpc(method, {"cursor": None}, era=era)
