import json

import pytest

from ravensport.model.exchange.slots import Slot
from ravensport.model.manifest.reader import validate
from tests.model.manifest.building import (
    SEND_ARGUMENTS,
    assert_sole_problem,
    post,
    problems_of,
    with_argument,
)
from tests.support.gateway import one_tool, unique
from tests.support.requirements import REPOSITORY, shared_data

SECRET_PART = "Zq7x" * 9
GITHUB_TOKEN = f"ghp_{SECRET_PART}"
LONG_JWT = f"eyJ{SECRET_PART}.eyJ{SECRET_PART * 6}.{SECRET_PART}"

LOOSE = """// Saved by hand.
{"Version": 1, "TOOLS": [{ /* the only one */
  "Name": "t", "InputSchema": {"type": "object", "properties": {"Id": {"type": "string"},},},
  "Request": {"Method": "post", "PATH": "/A", "Query": {"V": 1.10, "On": true, "n": 5}, "Headers": {"X-N": 2},
    "bodymode": "Template", "Body": {"Key": "{Id}", "Url": "http://a/*b*/,]"},},
},],}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_way_a_file_is_written_changes_nothing(gateway, upstream, encoding):
    gateway.bridge(LOOSE.replace("\n", "\r\n").encode(encoding), upstream.url).call({"Id": "7"})
    assert (upstream.last.method, upstream.last.target) == ("POST", "/A?V=1.10&On=true&n=5")
    assert upstream.last.headers["x-n"] == "2"
    assert upstream.last.json == {"Key": "7", "Url": "http://a/*b*/,]"}


@pytest.mark.parametrize(("folder", "count"), [(lambda: REPOSITORY, 3), (shared_data, 6)])
def test_real_manifests_import_unchanged(gateway, upstream, folder, count):
    files = sorted((folder() / "manifests").glob("*.json"))
    assert len(files) >= count
    for file in files:
        bridge = gateway.bridge(file.read_bytes(), upstream.url)
        manifest, warnings = validate(file.read_text(encoding="utf-8-sig"))
        assert warnings == []
        listed = bridge.rpc("tools/list")["tools"]
        assert [tool["name"] for tool in listed] == [tool.name for tool in manifest.tools] + [
            "read_result"
        ] * bool(manifest.response)


def test_one_pass_tells_every_problem_with_its_line():
    text = """{ /* a comment
      of two lines */ "tools": [
      {"name": "a b", "description": "A.",
       "inputSchema": {"type": "object", "properties": {
         "a": {"type": "text"},
         "b": {"pattern": "("}}},
       "inputShema": 1,
       "request": {
         "method": "FETCH",
         "path": "/a",
         "path": "a"}},
      {"description": "B.",
       "request": {"query": {"q": "{q}"}}}]}"""
    assert sorted((found.line, found.code, found.pointer) for found in problems_of(text)) == [
        (3, "bad-name", "/tools/0/name"),
        (5, "bad-schema", "/tools/0/inputSchema/properties/a/type"),
        (6, "bad-pattern", "/tools/0/inputSchema/properties/b/pattern"),
        (7, "unknown-field", "/tools/0/inputShema"),
        (9, "bad-value", "/tools/0/request/method"),
        (11, "bad-path", "/tools/0/request/path"),
        (11, "duplicate-key", "/tools/0/request/path"),
        (12, "missing-field", "/tools/1/name"),
        (13, "undeclared-placeholder", "/tools/1/request/query/q"),
    ]


def test_the_size_limit_counts_utf8_bytes():
    text = json.dumps(one_tool({})) + "//" + "é" * 1000
    text += " " * (128 * 1024 - len(text.encode()))
    assert problems_of(text) == []
    assert_sole_problem(text + " ", "error", "too-large", "", "128 KB")


@pytest.mark.parametrize("body", [["{"] * 3000, {"k" * 50_000: ["{"] * 3000}], ids=["many", "long"])
def test_a_report_stays_small(body):
    problems = problems_of(one_tool(post(body)))
    assert problems[-1].code == "too-many-problems"
    assert sum(len(found.pointer) + len(found.message) for found in problems) < 1_000_000


@pytest.mark.parametrize("token", [GITHUB_TOKEN, LONG_JWT], ids=["short", "long"])
@pytest.mark.parametrize(
    "build",
    [
        lambda token: one_tool({"query": {"q": token}}),
        lambda token: one_tool({"query": {"q": f"{{{token}}}"}}),
        lambda token: one_tool({"headers": {f"a/{token}": "1"}}),
        lambda token: one_tool({token: 1}),
        lambda token: one_tool({}, name=f"a {token}"),
        lambda token: one_tool({}, description=f"Use:\n{token}"),
        lambda token: with_argument({"minimum": token}),
        lambda token: with_argument({"default": token}),
        lambda token: json.dumps(one_tool({})) + f"// {token}",
        lambda token: json.dumps(one_tool({"query": {token: "1"}})).replace("Zq", "\\u005aq"),
    ],
)
def test_a_token_is_refused_anywhere_and_never_repeated(build, token):
    problems = problems_of(build(token))
    assert "credential" in [found.code for found in problems]
    assert "Zq7x" not in repr(problems)


def test_tokens_in_values_and_comments_are_told_together():
    text = f"// {GITHUB_TOKEN}\n" + json.dumps(one_tool({}, title=GITHUB_TOKEN))
    assert [(found.line, found.pointer) for found in problems_of(text)] == [(1, ""), (2, "/tools/0/title")]


@pytest.mark.parametrize(
    ("request_", "place", "where"),
    [
        ({"query": {"SIG": "{sig}"}}, "query", "query/SIG"),
        ({"headers": {"Sig": "{sig}"}}, "header", "headers/Sig"),
        (post({"sig": "{sig}"}), "body", "body/sig"),
        (SEND_ARGUMENTS, "body", "bodyMode"),
    ],
)
def test_a_slot_that_the_route_fills_is_refused(request_, place, where):
    manifest = one_tool(request_, {"sig": "string"})
    assert problems_of(manifest) == []
    (problem,) = problems_of(manifest, [Slot(place, "sig")])
    assert (problem.code, problem.pointer) == ("credential", f"/tools/0/request/{where}")


def test_an_import_is_judged_against_its_route(gateway, upstream):
    route = gateway.put_route(
        upstream.url, credentials=[{"kind": "query", "name": "sig", "secret": "s" * 12}]
    )
    response = gateway.put_manifest(unique("bridge"), one_tool({"query": {"sig": "hunter2"}}), route)
    assert response.status_code == 422
    assert [found["code"] for found in response.json()["problems"]] == ["credential"]
    assert "hunter2" not in response.text
