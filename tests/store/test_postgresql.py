import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.exploring import Explorer, bridge_explorer, small_spec
from tests.support.gateway import (
    Bridge,
    assert_no_traceback,
    eventually,
    one_tool,
    run_command,
    running_gateway,
)
from tests.support.postgresql import PASSWORD, replica_settings

ONE, TWO = (one_tool({"method": "GET", "path": path}) for path in ("/one", "/two"))


@pytest.fixture
def env(postgresql):
    return replica_settings(f"{postgresql.new_database()}?sslmode=disable")


def test_replicas_share_every_change_and_it_survives_them(env, tmp_path, upstream):
    with running_gateway(tmp_path, env=env) as first, running_gateway(tmp_path, env=env) as second:
        made = first.bridge(ONE, upstream.url, credentials=[{"kind": "bearer", "secret": "upstream-secret"}])
        bridge = replace(made, gateway=second)
        assert not bridge.call().is_error
        text = f"// A NUL: \0\n{json.dumps(TWO)}"
        assert first.put_manifest(bridge.slug, text).status_code == 200
        assert second.admin.get(f"/bridges/{bridge.slug}/manifest").text == text
        for revision, path in [(1, "/one"), (2, "/two")]:
            first.admin.post(f"/bridges/{bridge.slug}/rollback", json={"revision": revision})
            eventually(lambda path=path: bridge.call() and upstream.last.target == path)
        revoked = replace(bridge, key=first.new_key(bridge.slug))
        assert revoked.post("tools/list").status_code == 200
        keys = f"/bridges/{bridge.slug}/keys"
        first.admin.delete(f"{keys}/{second.admin.get(keys).json()['keys'][1]['id']}")
        eventually(lambda: revoked.post("tools/list").status_code == 401)
        assert_no_traceback(first.log, second.log)
    with running_gateway(tmp_path, env=env) as third:
        assert len(third.admin.get("/calls").json()["calls"]) == len(upstream.requests)
        assert len(third.admin.get(f"/bridges/{bridge.slug}/revisions").json()["revisions"]) >= 2
        assert not replace(bridge, gateway=third).call().is_error
        assert (upstream.last.target, upstream.last.headers["authorization"]) == (
            "/two",
            "Bearer upstream-secret",
        )
    assert (
        "key is wrong"
        in run_command("serve", "--port", 0, env=env | {"RAVENSPORT_SECRET_KEY": "w" * 32}).stderr
    )
    assert bridge.route in run_command("secrets", "reset", "--yes", env=env).stdout
    assert not list(tmp_path.iterdir())


def test_replicas_share_specs_journals_rate_limits_and_approvals(env, tmp_path, upstream):
    with running_gateway(tmp_path, env=env) as first, running_gateway(tmp_path, env=env) as second:
        spec = small_spec("/notes")
        spec["paths"]["/notes"]["post"] = {"operationId": "addNote"}
        assert first.admin.put("/specs/notes", json=spec).status_code == 201
        here = bridge_explorer(first, upstream.url, {"spec": "notes", "allowWrite": True})
        there = Explorer(replace(here.server, gateway=second))
        assert "GET /notes" in there.text("api_search", query="notes")
        here.text("api_request", endpoint="addNote", reason="a first note")
        assert [entry["reason"] for entry in there.json("api_call_log")["calls"]] == ["a first note"]

        bridge = first.bridge(one_tool({"method": "POST", "path": "/write"}), upstream.url)
        key = first.new_key(bridge.slug, rate_limit="5/hour")
        limited = [replace(bridge, gateway=gateway, key=key) for gateway in (first, second)] * 6
        with ThreadPoolExecutor(12) as pool:
            assert sum(not result.is_error for result in pool.map(Bridge.call, limited)) == 5

        assert first.admin.patch(f"/bridges/{bridge.slug}", json={"approval": "write"}).is_success
        assert "approval" in bridge.call().text
        [held] = second.admin.get("/approvals").json()["approvals"]
        assert second.admin.post(f"/approvals/{held['id']}", json={"decision": "approve"}).is_success
        with ThreadPoolExecutor(6) as pool:
            results = pool.map(Bridge.call, [bridge, replace(bridge, gateway=second)] * 3)
            assert sum(not result.is_error for result in results) == 1
        assert_no_traceback(first.log, second.log)


def test_the_token_and_the_key_must_be_supplied(env, tmp_path):
    done = run_command("serve", "--port", 0, "--data-dir", tmp_path, env=env | {"RAVENSPORT_ADMIN_TOKEN": ""})
    assert done.returncode == 1
    assert "set RAVENSPORT_SECRET_KEY and RAVENSPORT_ADMIN_TOKEN" in done.stderr


def test_a_wrong_password_is_told_and_not_repeated(env, tmp_path):
    url = env["RAVENSPORT_DATABASE_URL"].replace(PASSWORD, "mistyped")
    done = run_command(
        "serve", "--port", 0, "--data-dir", tmp_path, env=env | {"RAVENSPORT_DATABASE_URL": url}
    )
    assert done.stderr.startswith("Error: The database of RAVENSPORT_DATABASE_URL cannot be used: password")
    assert "mistyped" not in done.stderr
