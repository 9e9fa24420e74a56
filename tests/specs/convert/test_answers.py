"""What a spec says of answers, in a draft and in the explorer."""

import base64
import json
from pathlib import Path

import pytest

from tests.specs.convert.drafting import draft
from tests.specs.openapi.building import INTEGER, JSON, STRING, STRINGS, document, parameter, record, ref
from tests.support.exploring import bridge_explorer
from tests.support.gateway import unique
from tests.support.upstream import http_answer

USER = record(avatar_url=STRING, id=INTEGER, login=STRING)
ISSUE = record(assets_url=STRING, locked=STRING, user=USER, state=STRING, title=STRING, id=INTEGER)
POD = record(metadata=record(generation=INTEGER, name=STRING), status=record(phase=STRING), spec=STRING)


def many(items):
    return {"type": "array", "items": items}


def answering(schema, *, method="get", headers=(), schemas=None, **operation):
    success = {"content": {JSON: {"schema": schema}}, "headers": {name: {} for name in headers}}
    responses = {"200": success, "404": {"headers": {"X-Why": {}}}}
    return document(
        {"/x": {method: {"operationId": "t", "responses": responses, **operation}}},
        components={"schemas": schemas or {}},
    )


def fields_of(tool):
    return tool["description"].partition("Result fields: ")[2]


@pytest.mark.parametrize(
    ("schema", "fields"),
    [
        (many(ISSUE), "title, id, state, user.login, locked, assets_url"),
        (
            record(size=INTEGER, users=many(USER), next=STRING),
            "users[].id, users[].login, next, size, users[].avatar_url",
        ),
        (record(data=record(items=many(record(id=INTEGER)))), "data.items[].id"),
        (
            record(metadata=record(**{"continue": STRING}), items=many(POD)),
            "metadata.continue, items[].metadata.name, items[].status.phase, items[].spec,"
            " items[].metadata.generation",
        ),
        (many({"oneOf": [record(id=INTEGER), record(name=STRING)]}), "id, name"),
        (many(record(id=INTEGER, password={"writeOnly": True}, **{"a\nb": STRING})), "id"),
        (many({"type": "object"}), ""),
    ],
)
def test_a_list_is_selectable_and_its_main_fields_come_first(schema, fields):
    tool = draft(answering(schema)).tools["t"]
    assert (tool["response"], fields_of(tool)) == ({"selectable": True}, fields)


@pytest.mark.parametrize(
    "spec",
    [
        answering(USER),
        answering(STRINGS),
        answering({}),
        answering(many(ISSUE), method="post"),
        answering(many(ISSUE), parameters=[parameter("result_fields")]),
    ],
)
def test_nothing_else_is_selectable(spec):
    tool = draft(spec).tools["t"]
    assert ("response" in tool, fields_of(tool)) == (False, "")


def test_a_huge_schema_that_holds_itself_gets_a_short_list():
    node = record(data=many(ref("Node")), **{f"field{n}": ref("Node") for n in range(3000)})
    assert 0 < len(fields_of(draft(answering(ref("Node"), schemas={"Node": node})).tools["t"])) <= 301


@pytest.mark.parametrize("word", ["word ", "слово ", "語"])
def test_long_prose_gives_way_to_the_fields(word):
    tool = draft(answering(many(ISSUE), description=word * 3000)).tools["t"]
    assert 2000 < len(tool["description"].encode()) <= 2048
    assert fields_of(tool).endswith("assets_url")


def test_the_named_fields_select(gateway, upstream):
    drafted = draft(answering(record(items=many(ISSUE))))
    issue = {"id": 1, "title": "a", "state": "open", "user": {"login": "b", "id": 2}, "locked": "no"}
    upstream.answer(json.dumps({"items": [issue]}))
    wanted = fields_of(drafted.tools["t"]).split(", ")[:4]
    result = gateway.bridge(drafted.text, upstream.url).call({"result_fields": wanted})
    kept = {"id": 1, "title": "a", "state": "open", "user": {"login": "b"}}
    assert (json.loads(result.text), result.notes) == ({"items": [kept]}, "")


@pytest.mark.parametrize(("method", "more"), [("get", []), ("head", ["Content-Length"])])
def test_only_telling_headers_are_named(method, more):
    telling = ["X-Next-Token", "Content-Disposition", "X-Page"]
    others = ["etag", "Set-Cookie", "X-Subject-Token", "X-RateLimit-Remaining", "Access-Control-Allow-Origin"]
    spec = answering(
        {}, method=method, headers=[*telling, *others, "no name", "X-Request-Id", "Content-Length"]
    )
    assert draft(spec).tools["t"]["response"] == {"headers": telling + more}


def test_swagger_declares_headers_too():
    operation = {"operationId": "t", "responses": {"200": {"headers": {"X-Page": INTEGER}}}}
    assert draft(document({"/x": {"get": operation}}, "2.0")).tools["t"]["response"] == {
        "headers": ["X-Page"]
    }


@pytest.fixture(params=["draft", "explorer"])
def call(request, gateway, upstream):
    def call(case, tool, endpoint):
        spec = (Path(__file__).parent / "answers" / f"{case}.yaml").read_text()
        brief = {"streamSeconds": 0.1}
        if request.param == "draft":
            manifest = draft(spec).manifest
            manifest["response"] |= brief
            result = gateway.bridge(manifest, upstream.url).call(tool=tool)
        else:
            name = unique("spec")
            assert gateway.admin.put(f"/specs/{name}", content=spec).is_success
            explorer = bridge_explorer(
                gateway, upstream.url, {"spec": name, "allowWrite": True}, {"response": brief}
            )
            result = explorer.call(
                "api_get" if endpoint.startswith("GET") else "api_request", endpoint=endpoint
            )
        assert not result.is_error, result.content
        return result

    return call


def test_declared_headers_are_shown(call, upstream):
    upstream.answer(b"", 202, {"Operation-Location": "/jobs/7", "ETag": "v42", "X-Other": "undeclared"})
    started = str(call("answer-headers", "start_job", "POST /x/job").content)
    assert ("/jobs/7" in started, "undeclared" in started) == (True, False)
    fetched = str(call("answer-headers", "get_doc", "GET /x/etag").content)
    assert ("v42" in fetched, "/jobs/7" in fetched) == (True, False)


def test_a_pdf_is_a_resource_and_audio_is_audio(call, upstream):
    pdf, wav = b"%PDF-1.7\n\xff\x00", b"RIFF\x00\xff\x00\x00WAVE"
    upstream.answer(pdf, headers={"Content-Type": "application/pdf"})
    resource = call("pdf-answer", "get_pdf", "GET /x/pdf").content[0]["resource"]
    assert (resource["mimeType"], base64.b64decode(resource["blob"])) == ("application/pdf", pdf)
    upstream.answer(wav, headers={"Content-Type": "audio/wav"})
    audio = call("pdf-answer", "get_audio", "GET /x/wav").content[0]
    assert (audio["type"], base64.b64decode(audio["data"])) == ("audio", wav)


def test_text_is_text_whatever_its_type_says(call, upstream):
    upstream.answer("naïve line", headers={"Content-Type": "application/octet-stream"})
    assert "naïve line" in call("octet-stream-text", "get_lines", "GET /x/octet-text").text


def test_an_open_stream_gives_its_events_so_far(call, upstream):
    events = http_answer(
        "data: first\n\n", headers={"Content-Type": "text/event-stream", "Content-Length": None}
    )
    upstream.behave(lambda received, connection: connection.sendall(events))
    result = call("event-stream", "tail", "GET /x/events")
    assert "data: first" in result.text
    assert "still open" in result.text + result.notes
