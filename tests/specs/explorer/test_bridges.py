"""What is particular to an explorer in the gateway: its manifest, its route, and what a key keeps."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from ravensport.model.manifest.summary import estimate_tokens
from tests.support.exploring import Explorer, bridge_explorer, small_spec
from tests.support.gateway import LEGACY, Bridge, one_tool, run_command, unique
from tests.support.upstream import running_upstream

READING = [
    "api_spec_info",
    "api_search",
    "api_endpoint",
    "api_schema",
    "api_types",
    "api_get",
    "api_call_log",
    "read_result",
]
ALL_ON = {"allowWrite": True, "clientCredentials": True}
BEARER = [{"kind": "bearer", "secret": "route-secret"}]


@pytest.fixture
def keeper(gateway, upstream, shop_spec):
    """An explorer whose key has kept a credential, and made one request."""
    explorer = bridge_explorer(gateway, upstream.url, {"spec": shop_spec, **ALL_ON})
    explorer.text("api_credentials", set={"bearer": "kept-by-one-key"})
    explorer.text("api_request", endpoint="putMe", reason="a private reason")
    assert kept_by(explorer) == ("session", 1)
    return explorer


def kept_by(explorer):
    source = explorer.json("api_credentials")["schemes"]["bearer"]["credential"]
    return source, len(explorer.json("api_call_log")["calls"])


def on_sealed_rows(explorer, statement):
    bridge = explorer.server
    with closing(sqlite3.connect(bridge.gateway.data_dir / "ravensport.db")) as database, database:
        return database.execute(f"{statement} WHERE label LIKE ?", [f"key:{bridge.slug}:%"]).fetchall()


def test_by_default_it_only_reads_and_takes_no_credential_from_the_model(gateway, upstream, shop_spec):
    explorer = bridge_explorer(gateway, upstream.url, {"spec": shop_spec})
    assert list(explorer.tools) == READING
    assert "credentials" not in explorer.tools["api_get"]["inputSchema"]["properties"]
    assert "no argument" in explorer.refusal("api_get", endpoint="getMe", credentials={"bearer": "x"})
    assert "only reads" in explorer.refusal("api_get", endpoint="placeOrder")
    for tool in ("api_request", "api_credentials"):
        assert "error" in explorer.server.post("tools/call", {"name": tool, "arguments": {}}).json()
    assert not upstream.requests
    assert "Sent anonymously" in explorer.json("api_get", endpoint="getMe")["note"]["auth"]


def test_curated_tools_stand_beside_it(gateway, upstream, shop_spec):
    manifest = one_tool({"method": "GET", "path": "/curated"}, version=2) | {"instructions": "Be kind."}
    explorer = bridge_explorer(gateway, upstream.url, {"spec": shop_spec}, manifest)
    assert list(explorer.tools) == ["t", *READING]
    explorer.text("t")
    explorer.text("api_get", endpoint="/pets/private-name")
    assert [sent.target for sent in upstream.requests] == ["/curated", "/pets/private-name"]
    hello = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    instructions = explorer.server.rpc("initialize", hello, era=LEGACY)["instructions"]
    assert "api_search" in instructions
    assert instructions.endswith("\n\nBe kind.")
    logged = gateway.admin.get("/calls", params={"bridge": explorer.server.slug}).json()["calls"][0]
    assert (logged["tool"], logged["path"]) == ("api_get", "/pets/{id}")


@pytest.mark.parametrize(
    ("manifest", "status", "pointer"),
    [
        ({"version": 1}, 422, "/explorer"),
        ({"explorer": {}}, 422, "/explorer"),
        ({"explorer": {"spec": "shopp"}}, 422, "/explorer/spec"),
        ({"explorer": {"spec": "shop", "allowWrites": True}}, 422, "/explorer/allowWrites"),
        ({"explorer": {"spec": "shop", "allowWrite": "no"}}, 422, "/explorer/allowWrite"),
        ({"explorer": {"spec": "shop", "danger": {"paths": []}}}, 422, "/explorer/danger/paths"),
        (
            {"explorer": {"spec": "shop", "danger": {"operations": {"x": ""}}}},
            201,
            "/explorer/danger/operations/x",
        ),
        (one_tool({"method": "GET", "path": "/a"}, version=2, name="API_get"), 422, "/tools/0/name"),
    ],
)
def test_a_faulty_explorer_is_pointed_out(gateway, shop_spec, manifest, status, pointer):
    manifest = {"version": 2, "explorer": {"spec": shop_spec}} | manifest
    answer = gateway.put_manifest(unique("bridge"), manifest, gateway.put_route("https://shop.invalid"))
    assert answer.status_code == status
    assert any(problem["pointer"].startswith(pointer) for problem in answer.json()["problems"])


def test_check_names_the_explorer_and_counts_its_tools(gateway, shop_spec, tmp_path):
    explorer = {"spec": shop_spec, **ALL_ON}
    listed = list(bridge_explorer(gateway, "https://shop.invalid", explorer).tools.values())
    tokens = estimate_tokens(json.dumps(listed, separators=(",", ":")))
    (file := tmp_path / "shop.json").write_text(json.dumps({"version": 2, "explorer": explorer}))
    assert "ok, an explorer of the spec 'shop', about" in run_command("check", file).stdout
    [checked] = json.loads(run_command("check", file, "--json").stdout)["files"]
    assert (checked["explorer"], checked["tokens"]) == ("shop", pytest.approx(tokens, rel=0.05))


def test_a_credential_with_no_scheme_goes_on_every_call_but_an_anonymous_one(gateway, upstream, shop_spec):
    explorer = bridge_explorer(gateway, upstream.url, {"spec": shop_spec, **ALL_ON}, credentials=BEARER)
    for call in ({"endpoint": "listPets"}, {"endpoint": "putMe"}, {"endpoint": "openVault"}):
        explorer.text("api_request", **call)
    explorer.text("api_request", endpoint="putMe", **{"as": "anonymous"})
    explorer.text("api_request", endpoint="putMe", credentials={"bearer": "own"})
    sent = [received.headers.get("authorization") for received in upstream.requests]
    assert sent == [*["Bearer route-secret"] * 3, None, "Bearer own"]
    assert "no credential" in explorer.refusal("api_get", endpoint="getMe", **{"as": "basic"})


def test_the_servers_of_a_spec_never_get_a_call(gateway, upstream):
    with running_upstream() as named:
        gateway.admin.put(
            f"/specs/{(name := unique('spec'))}", json=small_spec("/a", servers=[{"url": named.url}])
        )
        bridge_explorer(gateway, upstream.url, {"spec": name}, credentials=BEARER).text(
            "api_get", endpoint="/a"
        )
        assert (named.requests, upstream.last.headers["authorization"]) == ([], "Bearer route-secret")


def test_without_schemes_credentials_are_plain_headers(gateway, upstream):
    spec = small_spec("/a", "/b")
    spec["paths"]["/b"]["get"]["parameters"] = [{"name": "apiKey", "in": "query", "required": True}]
    gateway.admin.put(f"/specs/{(name := unique('spec'))}", json=spec)
    explorer = bridge_explorer(gateway, upstream.url, {"spec": name, **ALL_ON}, headers={"X-Team": "blue"})
    explorer.text("api_get", endpoint="/a", credentials={"Authorization": "Token abc"})
    assert upstream.last.headers["authorization"] == "Token abc"
    explorer.text("api_get", endpoint="/b", credentials={"apiKey": "abc"})
    assert upstream.last.target == "/b?apiKey=abc"
    assert "is a credential" in explorer.refusal("api_get", endpoint="/b", query={"apiKey": "abc"})
    for header in ("X-Team", "Host", "X-HTTP-Method-Override", "X-Original-URL", "X-Forwarded-Host", "a b"):
        explorer.refusal("api_get", endpoint="/a", credentials={header: "DELETE"})
    assert len(upstream.requests) == 2


def test_a_kept_credential_of_a_scheme_that_left_the_spec_is_in_nobodys_way(gateway, upstream):
    def store(scheme):
        schemes = {"securitySchemes": {scheme: {"type": "http", "scheme": "bearer"}}}
        gateway.admin.put(f"/specs/{name}", json=small_spec("/a", components=schemes))

    name = unique("spec")
    store("old")
    explorer = bridge_explorer(gateway, upstream.url, {"spec": name, **ALL_ON})
    explorer.text("api_credentials", set={"old": "one"})
    store("new")
    assert explorer.json("api_credentials", set={"new": "two"})["schemes"]["new"]["credential"] == "session"


def test_no_credential_is_kept_for_plain_http_beyond_loopback(gateway, shop_spec):
    explorer = bridge_explorer(gateway, "http://shop.invalid", {"spec": shop_spec, **ALL_ON})
    assert "allow_http" in explorer.refusal("api_credentials", set={"bearer": "x"})


def test_what_a_key_keeps_is_its_own_and_encrypted(gateway, keeper):
    bridge = keeper.server
    other = Explorer(Bridge(gateway, bridge.slug, bridge.route, gateway.new_key(bridge.slug)))
    assert kept_by(other) == ("none", 0)
    stored = b"".join(file.read_bytes() for file in gateway.data_dir.iterdir() if file.is_file())
    assert b"kept-by-one-key" not in stored
    assert b"a private reason" not in stored


def test_what_a_key_keeps_expires(keeper):
    ends = on_sealed_rows(keeper, "SELECT expires_at FROM secrets")
    assert sorted(round((end - time.time()) / 3600) for (end,) in ends) == [12, 30 * 24]
    on_sealed_rows(keeper, "UPDATE secrets SET expires_at = 1")
    assert kept_by(keeper) == ("none", 0)


@pytest.mark.parametrize("deleted", ["/keys/{id}", ""])
def test_what_a_key_keeps_goes_with_it(gateway, keeper, deleted):
    url = f"/bridges/{keeper.server.slug}"
    [key] = gateway.admin.get(f"{url}/keys").json()["keys"]
    assert gateway.admin.delete(url + deleted.format(**key)).is_success
    assert on_sealed_rows(keeper, "SELECT label FROM secrets") == []


def test_what_a_key_keeps_does_not_follow_the_route_to_another_origin(gateway, upstream, keeper):
    gateway.put_route(f"{upstream.url}/v2", keeper.server.route)
    assert kept_by(keeper) == ("session", 1)
    with running_upstream() as other:
        gateway.put_route(other.url, keeper.server.route)
        keeper.text("api_get", endpoint="getMe")
        assert "authorization" not in other.last.headers
    assert kept_by(keeper) == ("none", 0)


def test_a_dry_run_masks_credentials_and_leaves_no_trace(gateway, upstream, keeper):
    url = f"/bridges/{keeper.server.slug}/tools/api_request/call"
    call = {"endpoint": "putMe", "credentials": {"bearer": "private-value"}}
    shown = gateway.admin.post(url, params={"dry_run": "true"}, json=call).text
    assert "Bearer [redacted]" in shown
    assert (len(upstream.requests), len(on_sealed_rows(keeper, "SELECT label FROM secrets"))) == (1, 2)
