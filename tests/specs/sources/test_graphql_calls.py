import json

import pytest

from ravensport.specs.convert.draft import Selection, convert
from ravensport.specs.openapi.spec import Spec
from tests.server.console.client import signed_in
from tests.support.exploring import Explorer, small_spec, stdio_explorer
from tests.support.gateway import Bridge, eventually, one_tool, running_gateway, unique
from tests.support.graphql_server import TOKEN, TRACKER, serve_tracker

CREDENTIALS = [{"kind": "bearer", "secret": TOKEN}]


@pytest.fixture(scope="module")
def draft():
    return convert(Spec.from_file(TRACKER), Selection()).text


def test_a_drafts_tools_work(gateway, upstream, draft):
    issues = serve_tracker(upstream)
    bridge = gateway.bridge(draft, upstream.url, credentials=CREDENTIALS)
    name = '"}) { id } deleteIssue(id: 1) # {id} $id'
    made = bridge.call({"input": {"name": name}}, "create_issue")
    assert json.loads(made.text)["data"]["createIssue"]["issue"]["name"] == issues["2"]["name"] == name
    assert upstream.last.json["variables"] == {"input": {"name": name}}
    assert "deleteIssue" not in upstream.last.json["query"]
    assert len(json.loads(bridge.call({}, "issues").text)["data"]["issues"]["nodes"]) == 2
    assert len(json.loads(bridge.call({"limit": 1}, "issues").text)["data"]["issues"]["nodes"]) == 1
    assert '"login":"ada"' in bridge.call({"query": "a"}, "search").text
    assert "true" in bridge.call({"access_token": "good"}, "password_reset_is_valid").text
    bridge.call({"id": "2", "name": None}, "issue_mutation")
    assert issues["2"]["name"] is None
    missing = bridge.call({"id": "9"}, "issue")
    assert missing.is_error
    assert "There is no issue 9." in missing.text


def test_a_query_reads_and_a_mutation_writes(gateway, upstream, draft):
    bridge = gateway.bridge(draft, upstream.url)
    hints = {tool["name"]: tool["annotations"] for tool in bridge.rpc("tools/list")["tools"]}
    assert {name for name, hint in hints.items() if hint.get("destructiveHint")} == {
        "delete_issue",
        "cache_purge",
    }
    bridge.key = gateway.new_key(bridge.slug, "reader", read_only=True)
    assert {tool["name"] for tool in bridge.rpc("tools/list")["tools"]} - {"read_result"} == {
        "issue",
        "issues",
        "search",
        "node",
        "password_reset_is_valid",
        "version",
    }


@pytest.mark.parametrize(
    ("base", "endpoint"),
    [("", "/graphql"), ("/graphql", "/graphql"), ("/v1", "/v1/graphql"), ("/v1/graphql.json",) * 2],
)
def test_the_base_url_may_be_the_endpoint(gateway, upstream, draft, base, endpoint):
    serve_tracker(upstream, endpoint)
    bridge = gateway.bridge(draft, upstream.url + base, credentials=CREDENTIALS)
    assert '"version":"7"' in bridge.call({}, "version").text.replace(" ", "")


def test_other_requests_keep_their_whole_path(gateway, upstream):
    request = {"method": "POST", "path": "/search", "bodyMode": "template", "body": {"query": "cats"}}
    gateway.bridge(one_tool(request), f"{upstream.url}/search").call()
    assert upstream.last.target == "/search/search"


@pytest.mark.parametrize("base", ["", "/api", "/api/query"])
def test_convert_introspects_through_a_route(gateway, upstream, base):
    serve_tracker(upstream, "/api/query")
    route, url = gateway.put_route(upstream.url + base, credentials=CREDENTIALS), f"{upstream.url}/api/query"
    done = gateway.command("convert", url, "--route", route, "--read-only", "--path", "*issue*")
    assert "Converted 2 operations" in done.stderr
    assert gateway.put_manifest(slug := unique("tracker"), done.stdout, route).status_code == 201
    assert "First" in Bridge(gateway, slug, route, gateway.new_key(slug)).call({"id": 1}, "issue").text


def test_the_explorer_on_an_introspected_endpoint(gateway, upstream):
    issues, slug, url = serve_tracker(upstream), unique("tracker"), f"{upstream.url}/graphql"
    route = gateway.put_route(url, credentials=CREDENTIALS)
    done = gateway.command("specs", "serve", url, "--slug", slug, "--route", route, "--allow-write")
    assert "12 operations are served" in done.stdout
    explorer = Explorer(Bridge(gateway, slug, route, gateway.new_key(slug)))
    assert (
        explorer.text("api_search", query="create an issue")
        .splitlines()[1]
        .startswith("POST /graphql#createIssue")
    )
    shown = explorer.text("api_endpoint", endpoint="issue")
    assert f"url: {url}\ndanger: read" in shown
    assert "createdAt" in shown
    assert "name" in explorer.text("api_types", endpoint="createIssue")

    answer = explorer.json(
        "api_get", endpoint="POST /graphql#issue", query={"id": "1"}, fields=["data.issue.name"]
    )
    assert answer["body"] == {"data": {"issue": {"name": "First"}}}
    assert not explorer.call("api_get", endpoint="passwordResetIsValid", query={"access_token": "x"}).is_error
    assert not explorer.call(
        "api_get", endpoint="issues", query={"filter": {"and": [{"state": "OPEN"}]}}
    ).is_error
    assert "There is no issue 9." in explorer.refusal("api_get", endpoint="issue", query={"id": "9"})
    assert "is a mutation" in explorer.refusal("api_get", endpoint="createIssue")

    explorer.text("api_request", endpoint="createIssue", body={"input": {"name": "Second"}})
    assert explorer.json("api_call_log")["calls"][0]["ids"] == {"data.createIssue.issue.id": "2"}
    assert "destructive" in explorer.refusal("api_request", endpoint="deleteIssue", body={"id": "2"})
    assert "2" in issues
    explorer.text("api_request", endpoint="deleteIssue", body={"id": "2"}, confirm_danger=True)
    assert "2" not in issues

    assert gateway.admin.post(f"/specs/{slug}/refresh").json()["changes"] is None
    serve_tracker(upstream, sdl=f"{TRACKER.read_text()} extend type Query {{ uptime: Int }}")
    changes = gateway.admin.post(f"/specs/{slug}/refresh").json()["changes"]
    assert changes == {"added": ["POST /graphql#uptime"], "removed": [], "changed": []}


def test_explore_on_stdio(upstream):
    serve_tracker(upstream)
    url = f"{upstream.url}/graphql"
    with stdio_explorer(url, BASE_URL=url, HEADER_AUTHORIZATION=f"Bearer {TOKEN}") as explorer:
        assert explorer.json("api_get", endpoint="version")["body"]["data"] == {"version": "7"}
        assert "only reads" in explorer.refusal("api_get", endpoint="deleteIssue", query={"id": "1"})


def test_the_console_drafts_from_sdl(gateway):
    name = unique("tracker")
    with signed_in(gateway) as console:
        waiting = console.send("/import", {"name": name}, {"file": ("schema.graphql", TRACKER.read_text())})
        picker = console.submit(waiting, f"/import/{name}")
        editor = console.submit(picker, f"/import/{name}/draft", {"operation": ["POST /graphql#deleteIssue"]})
    assert "mutation deleteIssue($id: ID!)" in editor.html


def test_a_config_file_with_approvals_for_writes(tmp_path, upstream):
    serve_tracker(upstream)
    (tmp_path / "all.json").write_text('{"version": 2, "explorer": {"spec": "live", "allowWrite": true}}')
    (tmp_path / "routes.toml").write_text(f"""
        [routes.tracker]
        base_url = "{upstream.url}"
        credentials = [{{ kind = "bearer", secret = "{TOKEN}" }}]
        [specs.live]
        url = "{upstream.url}/graphql"
        route = "tracker"
        [specs.sdl]
        file = "{TRACKER}"
        [bridges.all]
        route = "tracker"
        manifest = "all.json"
        approval = "write"
    """)
    with running_gateway(tmp_path / "data", "--config", tmp_path / "routes.toml") as gateway:
        eventually(
            lambda: [spec["operations"] for spec in gateway.admin.get("/specs").json()["specs"]] == [12, 12]
        )
        explorer = Explorer(Bridge(gateway, "all", "tracker", gateway.new_key("all")))
        assert "First" in explorer.text("api_request", endpoint="issue", query={"id": "1"})
        assert "approv" in explorer.refusal("api_request", endpoint="signIn", body={"login": "ada"})


def test_a_refused_introspection_says_why(gateway, upstream):
    params = {"url": f"{upstream.url}/graphql"}
    serve_tracker(upstream)
    assert "HTTP 401" in gateway.admin.post("/convert", params=params).text
    upstream.answer(json.dumps({"errors": [{"message": f"Introspection is off for {TOKEN}"}]}))
    params["route"] = gateway.put_route(upstream.url, credentials=CREDENTIALS)
    refusal = gateway.admin.post("/convert", params=params).text
    assert "Introspection is off" in refusal
    assert TOKEN not in refusal


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/spec", "Not found", 404),
        ("/docs", "<html>Run a query</html>", 200),
        ("/graphql", json.dumps(small_spec("/a")), 200),
    ],
)
def test_nothing_is_posted_without_a_sign_of_graphql(gateway, upstream, path, body, status):
    upstream.answer(body, status)
    gateway.admin.post("/convert", params={"url": upstream.url + path})
    assert [received.method for received in upstream.requests] == ["GET"]


def test_an_argument_that_looks_like_a_document_changes_no_path(gateway, upstream):
    request = {"method": "POST", "path": "/api/search", "bodyMode": "template", "body": {"query": "{q}"}}
    gateway.bridge(one_tool(request, {"q": "string"}), f"{upstream.url}/api").call({"q": "query { a }"})
    assert upstream.last.target == "/api/api/search"
