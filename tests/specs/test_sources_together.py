"""Where one source of operations meets the fence, names, zips and routes.toml."""

import io
import json
import zipfile

import pytest

from tests.specs.sources.reading import collection, drafted, request
from tests.support.exploring import bridge_explorer, small_spec
from tests.support.gateway import eventually, run_command, running_gateway, unique

QUERIES = """curl https://lib.test/graphql --json '{"query": "query Me { me { id } }"}'
curl https://lib.test/graphql --json '{"query": "mutation Wipe { deleteAll }"}'
curl https://lib.test/books
"""


def explorer_of(gateway, upstream, spec, **settings):
    gateway.admin.put(f"/specs/{(name := unique('spec'))}", content=spec).raise_for_status()
    return bridge_explorer(gateway, upstream.url, {"spec": name, "allowWrite": True, **settings})


def posting(description):
    fields = {"token": {"type": "string", "description": description}, "text": {"type": "string"}}
    content = {
        "application/json": {"schema": {"type": "object", "properties": fields, "required": [*fields]}}
    }
    paths = {"/say": {"post": {"operationId": "say", "requestBody": {"required": True, "content": content}}}}
    return json.dumps(small_spec() | {"paths": paths})


def test_a_fenced_off_request_cannot_be_sent_through_its_twin(gateway, upstream):
    explorer = explorer_of(gateway, upstream, QUERIES, exclude={"paths": ["/graphql#2"]})
    explorer.refusal(
        "api_request", method="POST", endpoint="/graphql", body={"query": "mutation { deleteAll }"}
    )
    assert not upstream.requests
    explorer.text("api_get", endpoint="/books")


def test_a_url_is_shown_without_its_fragment(gateway, upstream):
    shown = explorer_of(gateway, upstream, QUERIES).text("api_endpoint", endpoint="wipe")
    assert f"url: {upstream.url}/graphql\n" in shown


def test_a_scheme_that_is_used_only_beyond_the_fence_is_not_listed(gateway, upstream):
    commands = "curl https://lib.test/books -u a:b\ncurl https://lib.test/admin -H 'X-Api-Key: abc'"
    explorer = explorer_of(gateway, upstream, commands, exclude={"paths": ["/admin"]})
    assert list(explorer.json("api_spec_info")["schemes"]) == ["basic"]


def test_the_route_fills_a_credential_in_a_json_body(gateway, upstream, tmp_path):
    draft = drafted(spec := posting("Authentication token."))
    credentials = [{"kind": "body", "name": "token", "secret": "of-the-route"}]
    assert (
        not gateway.bridge(draft.text, upstream.url, credentials=credentials)
        .call({"text": "Hi"}, "say")
        .is_error
    )
    assert upstream.last.json == {"text": "Hi", "token": "of-the-route"}
    assert "token" not in explorer_of(gateway, upstream, spec).text("api_endpoint", endpoint="say")
    (tmp_path / "spec").write_text(spec)
    (tmp_path / "draft").write_text(draft.text)
    assert "'token'" not in run_command("check", tmp_path / "draft", "--against", tmp_path / "spec").stdout


@pytest.mark.parametrize("description", ["The access token for the mirror.", "The token to revoke.", ""])
def test_another_token_in_a_json_body_is_data(description):
    assert "token" in drafted(posting(description)).tools["say"]["inputSchema"]["properties"]


def test_a_name_has_a_version_only_where_that_tells_it_apart():
    paths = ("/api/v1/books", "/api/v1/users", "/api/v2/users")
    tools = drafted("\n".join(f"curl https://lib.test{path}" for path in paths)).tools
    assert set(tools) == {"get_books", "get_users_v1", "get_users_v2"}


@pytest.mark.parametrize(
    "files",
    [
        {"a.sh": "curl https://lib.test/items -H 'Authorization: Bearer swordfish-42'", "b.txt": "Notes"},
        {"a.json": json.dumps(collection(request())), "env.json": '{"values": [{"value": "swordfish-42"}]}'},
    ],
    ids=["curl", "postman"],
)
def test_a_zip_of_examples(gateway, files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    gateway.admin.put(f"/specs/{(name := unique('spec'))}", content=content.getvalue()).raise_for_status()
    document = gateway.admin.get(f"/specs/{name}/document").text
    assert "/items" in document and "swordfish" not in document


def test_the_config_file_warns_of_a_missing_prefix_and_an_idle_fence(tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(small_spec("/books", servers=[{"url": "/api/v1"}])))
    explorer = {"spec": "lib", "exclude": {"paths": ["/admin/*"]}}
    (tmp_path / "lib.json").write_text(json.dumps({"version": 2, "explorer": explorer}))
    (config := tmp_path / "routes.toml").write_text(
        '[specs.lib]\nfile = "spec.json"\n[routes.lib]\nbase_url = "http://127.0.0.1:9"\n'
        '[bridges.lib]\nroute = "lib"\nmanifest = "lib.json"\n'
    )
    with running_gateway(tmp_path / "data", "--config", config) as gateway:
        eventually(lambda: "Applied" in gateway.log)
        for said in (gateway.log, run_command("check", config).stdout):
            assert said.count("which the base URL lacks") == said.count("fences nothing off") == 1


def test_a_graphql_query_is_selectable_and_keeps_its_errors(gateway, upstream):
    draft = drafted("type Query { books: [Book] } type Book { id: ID title: String }")
    assert "data.books[].title" in draft.tools["books"]["description"]
    bridge, arguments = gateway.bridge(draft.text, upstream.url), {"result_fields": ["data.books[].id"]}
    upstream.answer('{"data": {"books": [{"id": "1", "title": "Emma"}]}}')
    assert json.loads(bridge.call(arguments, "books").text) == {"data": {"books": [{"id": "1"}]}}
    assert b"result_fields" not in upstream.last.body
    upstream.answer('{"data": {"books": [{"id": "1"}]}, "errors": [{"message": "Too costly"}]}')
    assert (result := bridge.call(arguments, "books")).is_error and "Too costly" in result.text
