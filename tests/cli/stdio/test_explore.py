"""`ravensport explore`, and each variable that sets it up."""

import json
import stat
import zlib

import pytest

from tests.support.exploring import SHOP, publish, small_spec, stdio_explorer
from tests.support.gateway import eventually, run_command
from tests.support.upstream import running_upstream

BASE = {"BASE_URL": "https://shop.invalid"}
SECURED = {
    "security": [{"bearer": []}],
    "components": {"securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}},
}


def endpoints(explorer):
    return explorer.json("api_spec_info")["counts"]["endpoints"]


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"SPEC_URL": ""}, "SPEC_URL"),
        ({"AUTH_BEARER": "private-value"}, "BASE_URL"),
        ({"HEADER_X_KEY": "private-value"}, "BASE_URL"),
        ({"BASE_URL": "https://ada:private-value@shop.invalid"}, "BASE_URL"),
        (BASE | {"HEADER_HOST": "private-value"}, "HEADER_HOST"),
        (BASE | {"AUTH_BEARER": "private-value\nmore"}, "AUTH_BEARER"),
        ({"TIMEOUT_MS": "soon"}, "TIMEOUT_MS"),
        ({"ENV_FILE": "absent"}, "ENV_FILE"),
        ({"DANGER_FILE": SHOP}, "DANGER_FILE"),
        ({"RECIPES_DIR": SHOP}, "RECIPES_DIR"),
    ],
)
def test_a_bad_variable_stops_it_and_is_named(variables, named):
    env = {f"OPENAPI_{name}": value for name, value in ({"SPEC_URL": SHOP} | variables).items()}
    done = run_command("explore", env=env)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert f"OPENAPI_{named}" in done.stderr
    assert "private-value" not in done.stderr


def test_a_spec_alone_is_enough_and_a_file_is_followed(tmp_path, upstream):
    file = tmp_path / "spec.json"
    with stdio_explorer(file, ALLOW_WRITE="no") as explorer, running_upstream() as moved:
        assert explorer.server.greeting["serverInfo"]["name"] == "openapi"
        assert not {"api_request", "recipe"} & explorer.tools.keys()
        assert "OPENAPI_SPEC_URL" in explorer.refusal("api_search")

        file.write_text(json.dumps(small_spec("/a")))
        assert "GET /a" in explorer.text("api_search")
        assert "OPENAPI_BASE_URL" in explorer.refusal("api_get", endpoint="/a")

        file.write_text(json.dumps(small_spec("/a", servers=[{"url": f"{upstream.url}/v3"}], **SECURED)))
        assert explorer.json("api_credentials", set={"bearer": "kept"})["baseUrl"] == f"{upstream.url}/v3"
        explorer.text("api_get", endpoint="/a")
        assert (upstream.last.target, upstream.last.headers["authorization"]) == ("/v3/a", "Bearer kept")

        file.write_text(json.dumps(small_spec("/a", servers=[{"url": moved.url}], **SECURED)))
        assert "Sent anonymously" in explorer.json("api_get", endpoint="/a")["note"]["auth"]
        assert "authorization" not in moved.last.headers


def test_files_names_and_limits(tmp_path, upstream):
    (tmp_path / "env").write_text(
        "OPENAPI_SERVER_NAME=from-file\nOPENAPI_ALLOW_WRITE=Yes\nexport OPENAPI_AUTH_BEARER='pa$s-${HOME}'\n"
    )
    (tmp_path / "long.md").write_text("Mind the café. " * 100, encoding="utf-8")
    (tmp_path / "danger.json").write_text('{"operations": {"POST /ordrs": "a slip"}}')
    journal = tmp_path / "logs/calls.jsonl"
    with stdio_explorer(
        BASE_URL=upstream.url,
        SERVER_NAME="shop",
        ENV_FILE=tmp_path / "env",
        INSTRUCTIONS_FILE=tmp_path / "long.md",
        RECIPES_DIR=tmp_path,
        DANGER_FILE=tmp_path / "danger.json",
        AUTH_BAERER="a slip",
        CALL_LOG=journal,
        MAX_RESPONSE_CHARS=500,
        TIMEOUT_MS=1000,
    ) as explorer:
        assert explorer.server.greeting["serverInfo"]["name"] == "shop"
        assert explorer.server.greeting["instructions"].endswith("Mind the café.")
        upstream.answer('{"id":7}')
        assert explorer.json("api_request", endpoint="putMe")["body"] == {"id": 7}
        assert upstream.last.headers["authorization"] == "Bearer pa$s-${HOME}"
        assert json.loads(journal.read_text())["auth"] == "bearer (environment)"
        assert stat.S_IMODE(journal.stat().st_mode) == 0o600

        upstream.answer(json.dumps(["x" * 40] * 30))
        assert "of 30 items" in explorer.json("api_get", endpoint="listPets")["note"]["size"]
        for tool, arguments in [
            ("api_get", {"endpoint": "listPets", "max_items": 30}),
            ("api_search", {"limit": 50}),
            ("api_spec_info", {}),
            ("api_endpoint", {"endpoint": "listPets"}),
            ("recipe", {"name": "long"}),
        ]:
            assert len(explorer.text(tool, **arguments)) <= 500

        upstream.behave(lambda received, connection: upstream.stopped.wait())
        assert "1 s" in explorer.refusal("api_get", endpoint="listPets")
        assert "OPENAPI_AUTH_BAERER names no" in explorer.server.log
        assert "'POST /ordrs'" in explorer.server.log


def test_a_header_goes_with_every_call_and_can_stand_for_a_scheme(upstream):
    headers = {"HEADER_X_API_KEY": "private-value", "HEADER_X_API_VERSION": "2024-01-01"}
    upstream.answer('["private-value","2024-01-01"]')
    with stdio_explorer(BASE_URL=upstream.url, ALLOW_WRITE="true", **headers) as explorer:
        assert explorer.json("api_request", endpoint="putMe")["body"] == ["[redacted]", "2024-01-01"]
        explorer.text("api_get", endpoint="getMe", **{"as": "anonymous"})
        explorer.text("api_get", endpoint="getMe", credentials={"bearer": "own"})
    assert [sent.headers["x-api-key"] for sent in upstream.requests] == ["private-value"] * 3
    assert upstream.last.headers["authorization"] == "Bearer own"


def test_a_url_is_revalidated_and_the_last_good_spec_outlasts_a_restart(tmp_path, upstream):
    url = f"{upstream.url}/docs/spec.json"
    publish(upstream, small_spec("/a", servers=[{"url": "/v2"}]), '"1"')
    with stdio_explorer(url, CACHE_DIR=tmp_path, ALLOW_WRITE=1) as explorer:
        assert explorer.json("api_spec_info")["baseUrl"] == f"{upstream.url}/v2"
        explorer.text("api_search")
        assert len(upstream.requests) == 1
        assert "changes" not in explorer.json("api_spec_info", refresh=True)
        assert upstream.last.headers["if-none-match"] == '"1"'
        explorer.text("api_request", endpoint="/a")
    assert (tmp_path / "calls.jsonl").exists()

    upstream.answer(status=503)
    with stdio_explorer(url, CACHE_DIR=tmp_path, SPEC_TTL_S=0) as explorer:
        assert len(explorer.json("api_call_log")["calls"]) == 1
        eventually(lambda: "503" in explorer.json("api_spec_info").get("refreshError", ""))
        assert endpoints(explorer) == 1
        publish(upstream, small_spec("/b", "/c"), '"2"')
        eventually(lambda: endpoints(explorer) == 2)
        info = explorer.json("api_spec_info", refresh=True)
        assert info["changes"] == {"added": ["GET /b", "GET /c"], "removed": ["GET /a"]}
        assert "refreshError" not in info


@pytest.mark.parametrize("is_same_origin", [True, False])
def test_headers_reach_a_spec_only_on_the_base_urls_origin(tmp_path, upstream, is_same_origin):
    publish(upstream, small_spec("/a", **{"x-key": "private-value" if is_same_origin else ""}), '"1"')
    base_url = upstream.url if is_same_origin else BASE["BASE_URL"]
    variables = {"BASE_URL": base_url, "HEADER_X_KEY": "private-value", "CACHE_DIR": tmp_path}
    with stdio_explorer(f"{upstream.url}/spec", **variables) as explorer:
        assert endpoints(explorer) == 1
    assert ("x-key" in upstream.last.headers) == is_same_origin
    [cache] = tmp_path.iterdir()
    assert b"private-value" not in zlib.decompress(cache.read_bytes().partition(b"\n")[2])
