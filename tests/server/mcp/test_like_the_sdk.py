"""The endpoint answers as the official SDK's server does: in status, error code and result."""

import json
import random
from dataclasses import dataclass, field

import pytest
from mcp_types.methods import validate_server_result

from tests.support.gateway import LEGACY, MODERN
from tests.support.sdk_server import MANIFEST, running_sdk_server
from tests.support.upstream import running_upstream

VERSIONS = ["2024-11-05", "2025-03-26", "2025-06-18", LEGACY, MODERN]
VERSION, CAPABILITIES, CLIENT, LOG_LEVEL = (
    f"io.modelcontextprotocol/{name}"
    for name in ("protocolVersion", "clientCapabilities", "clientInfo", "logLevel")
)
HELLO = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}}
PARAMS = {
    "initialize": HELLO,
    "ping": {},
    "server/discover": {},
    "tools/list": {},
    "tools/call": {"name": "t", "arguments": {}},
    "prompts/list": {},
    "prompts/get": {"name": "p", "arguments": {"a": "ä"}},
    "resources/list": {},
    "resources/templates/list": {},
    "resources/read": {"uri": "skill://SLUG/s"},
    "no/such": {},
}
ABSENT = object()


@dataclass
class Posted:
    body: object
    headers: dict = field(default_factory=dict)
    verb: str = "POST"
    repeated: tuple = ()

    def with_headers(self, **changes):
        self.headers |= {name.replace("_", "-"): value for name, value in changes.items()}
        return self

    def with_member(self, *path, value=ABSENT):
        holder = self.body
        for step in path[:-1]:
            holder = holder.setdefault(step, {}) if isinstance(holder, dict) else {}
        if isinstance(holder, dict):
            holder.pop(path[-1], None)
            holder |= {} if value is ABSENT else {path[-1]: json.loads(json.dumps(value))}
        return self


def request(version, method, **changes):
    params = json.loads(json.dumps(PARAMS.get(method, {}) | changes))
    headers = {
        "accept": "application/json",
        "content-type": "application/json",
        "mcp-protocol-version": version,
    }
    if version not in (None, *VERSIONS[:-1]):
        params["_meta"] = {VERSION: version, CAPABILITIES: {}}
        headers |= {"mcp-method": method, "mcp-name": params.get("name", params.get("uri"))}
    return Posted({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}, headers)


@pytest.fixture(scope="module")
def both(gateway):
    """Sends a request to the bridge and to the SDK's server, and gives what matters of each answer."""
    with running_upstream() as upstream:
        bridge = gateway.bridge(MANIFEST, upstream.url)

        def ask(url, posted):
            text = posted.body if isinstance(posted.body, str) else json.dumps(posted.body)
            headers = [
                (name, value.replace("SLUG", bridge.slug))
                for name, value in (*posted.headers.items(), *posted.repeated, ("x-proxy-key", bridge.key))
                if value is not None
            ]
            content = text.replace("SLUG", bridge.slug)
            response = gateway.http.request(posted.verb, url, content=content, headers=headers)
            assert "mcp-session-id" not in response.headers
            if response.status_code in (202, 405, 406) or b'"jsonrpc"' not in response.content:
                return response.status_code, response.headers.get("allow")
            answer = response.json()
            answer.get("error", {}).pop("message", None)
            if answer.get("error", {}).get("code") not in (-32022, -32002):
                answer.get("error", {}).pop("data", None)
            return response.status_code, answer

        with running_sdk_server(bridge.slug) as oracle:
            yield lambda posted: (ask(bridge.url, posted), ask(oracle, posted))


@pytest.mark.parametrize("version", [None, *VERSIONS])
def test_every_method_has_the_same_answer_which_fits_the_version_s_schema(both, version):
    for method in PARAMS:
        ours, theirs = both(request(version, method))
        assert ours == theirs, method
        if "result" in ours[1]:
            validate_server_result(method, version or "2025-03-26", ours[1]["result"])


def call(version, **changes):
    return request(version, "tools/call", **changes)


EU = {"region": "eu"}
RESPONSE = {"jsonrpc": "2.0", "id": 1, "result": {}}
# The request, and its status or its status and error code: on 2026-07-28, and on the older versions.
ROWS = {
    "GET": (lambda v: Posted("", call(v).headers, "GET"), 405, 405),
    "DELETE": (lambda v: Posted("", call(v).headers, "DELETE"), 405, 405),
    "a wrong type": (lambda v: call(v).with_headers(content_type="text/plain"), 400, 400),
    "a charset": (lambda v: call(v).with_headers(content_type="application/json; charset=utf-8"), 200, 200),
    "no JSON accepted": (lambda v: call(v).with_headers(accept="text/event-stream"), 406, 406),
    "all accepted": (lambda v: call(v).with_headers(accept="text/html, */*;q=0.1"), 200, 200),
    "bad JSON": (lambda v: Posted("{", call(v).headers), (400, -32700), (400, -32700)),
    "a batch": (lambda v: Posted([call(v).body], call(v).headers), (400, -32600), (400, -32600)),
    "a null id": (lambda v: call(v).with_member("id", value=None), (400, -32600), (400, -32600)),
    "a notification": (lambda v: call(v).with_member("id"), 202, 202),
    "a notification with a null id": (
        lambda v: request(v, "notifications/initialized").with_member("id", value=None),
        (400, -32600),
        202,
    ),
    "a response": (lambda v: Posted(RESPONSE, call(v).headers), (400, -32600), 202),
    "no version": (lambda v: call(v).with_member("params", "_meta", VERSION), (400, -32602), 200),
    "no capabilities": (lambda v: call(v).with_member("params", "_meta", CAPABILITIES), (400, -32602), 200),
    "another method": (lambda v: call(v).with_headers(mcp_method="ping"), (400, -32020), 200),
    "another name": (lambda v: call(v).with_headers(mcp_name="u"), (400, -32020), 200),
    "a name in base64": (lambda v: call(v).with_headers(mcp_name="=?base64?dA==?="), 200, 200),
    "a name twice": (
        lambda v: Posted(call(v).body, call(v).headers, repeated=(("mcp-name", "t"),) * 2),
        (400, -32020),
        200,
    ),
    "an argument not mirrored": (lambda v: call(v, arguments=EU), (400, -32020), 200),
    "an argument mirrored": (lambda v: call(v, arguments=EU).with_headers(mcp_param_region="eu"), 200, 200),
    "an unknown version": (lambda v: call("2099-01-01"), (400, -32022), (400, -32022)),
    "initialize": (lambda v: request(v, "initialize"), (404, -32601), 200),
    "initialize from the future": (
        lambda v: request(v, "initialize", protocolVersion=MODERN),
        (404, -32601),
        200,
    ),
    "ping": (lambda v: request(v, "ping"), (404, -32601), 200),
    "discover": (lambda v: request(v, "server/discover"), 200, (200, -32601)),
    "an unknown method": (lambda v: request(v, "no/such"), (404, -32601), (200, -32601)),
    "bad parameters": (lambda v: call(v, arguments=[]), (200, -32602), (200, -32602)),
    "an unknown tool": (lambda v: call(v, name="u"), (200, -32602), (200, -32602)),
    "an unknown resource": (lambda v: request(v, "resources/read", uri="x:y"), (200, -32602), (200, -32002)),
}


@pytest.mark.parametrize("version", [LEGACY, MODERN])
@pytest.mark.parametrize("row", ROWS)
def test_each_rule_of_the_transport(both, row, version):
    build, modern, legacy = ROWS[row]
    (status, answer), theirs = both(build(version))
    assert (status, answer) == theirs
    is_error = isinstance(answer, dict) and "error" in answer
    assert ((status, answer["error"]["code"]) if is_error else status) == (
        modern if version == MODERN else legacy
    )


def test_generated_requests_get_the_same_answers(both):
    chance = random.Random(1)
    members = [
        *((name,) for name in ("jsonrpc", "id", "method", "params", "other")),
        *(("params", name) for name in ("name", "uri", "arguments", "_meta", "other", *HELLO)),
        *(("params", "_meta", name) for name in (VERSION, CAPABILITIES, CLIENT, LOG_LEVEL, "progressToken")),
    ]
    values = [ABSENT, None, True, 0, -5, 1.5, 10**25, "", "t", "ü\n", "2.0", MODERN, LEGACY, [], ["t"], {}]
    header_values = [None, "t", "tools/call", MODERN, LEGACY, "application/json", "*/*"]
    differences = []
    for _ in range(1000):
        posted = request(chance.choice([None, *VERSIONS, MODERN, MODERN]), chance.choice(list(PARAMS)))
        for _ in range(chance.choice([1, 1, 2])):
            if chance.random() < 0.15:
                posted.headers[chance.choice(sorted(posted.headers))] = chance.choice(header_values)
            else:
                posted.with_member(*chance.choice(members), value=chance.choice(values))
        ours, theirs = both(posted)
        if ours != theirs:
            differences.append((posted, ours, theirs))
    assert not differences, "\n".join(map(str, differences[:10]))
