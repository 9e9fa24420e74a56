"""What `api_get` and `api_request` send, refuse, answer and note."""

import base64
import json

import pytest

from tests.support.reading_on import calls_in

ROWS = json.dumps([{"id": number, "text": "x" * 500} for number in range(200)])


@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        ({"endpoint": "listPets", "query": {"limit": 5}}, "/pets?limit=5"),
        ({"endpoint": "get /pets", "query": {"tag": ["a b", "c&d"]}}, "/pets?tag=a%20b&tag=c%26d"),
        ({"endpoint": "/pets", "query": {"ids": [1, 2], "limit": None}}, "/pets?ids=1,2"),
        ({"endpoint": "LISTPETS", "query": {"filter": {"age": 3}}}, "/pets?filter%5Bage%5D=3"),
        ({"endpoint": "/v1/pets?limit=5&tag=a"}, "/pets?limit=5&tag=a"),
        ({"endpoint": "GET /pets/Rex%20II"}, "/pets/Rex%20II"),
        ({"endpoint": "GET /pets/{petId}", "path_params": {"id": 7}}, "/pets/7"),
        ({"endpoint": "getPet", "path_params": {"id": "a/b?c#@é"}}, "/pets/a%2Fb%3Fc%23%40%C3%A9"),
    ],
)
def test_parameters_are_sent_as_the_spec_says(shop, api, arguments, target):
    shop.text("api_get", **arguments)
    assert [(sent.method, sent.target) for sent in api.requests] == [("GET", f"/v1{target}")]


def test_a_declared_header_is_sent_in_any_letter_case(shop, api):
    shop.text("api_get", endpoint="listPets", headers={"x-trace": "t1"})
    assert api.last.headers["x-trace"] == "t1"


@pytest.mark.parametrize("written", [dict, json.dumps])
def test_a_json_body_goes_as_it_is(shop, api, written):
    body = {"name": "{é}", "owner": None, "undeclared": [2**70]}
    shop.text("api_request", endpoint="/pets", method="post", body=written(body))
    assert (api.last.method, api.last.headers["content-type"]) == ("POST", "application/json")
    assert api.last.json == body


def test_forms_and_files_are_encoded(shop, api):
    shop.text("api_request", endpoint="logIn", body={"user": "a&b", "note": "é"})
    assert api.last.headers["content-type"] == "application/x-www-form-urlencoded"
    assert api.last.body == b"user=a%26b&note=%C3%A9"
    body = {"file": base64.b64encode(b"\x00\xff\r\n").decode(), "caption": "Rex"}
    shop.text("api_request", endpoint="PUT /pets/7/photo", body=body)
    assert api.last.headers["content-type"].startswith("multipart/form-data; boundary=")
    for part in (b'name="file"; filename=', b"\r\n\r\n\x00\xff\r\n\r\n--", b"\r\n\r\nRex\r\n--"):
        assert part in api.last.body


def test_the_servers_of_an_operation_do_not_decide_where_it_goes(shop, api):
    answer = shop.json("api_get", endpoint="exportAll", **{"as": "ApiKeyAuth"})
    assert api.last.target == "/v1/export"
    assert "files.invalid" in answer["note"]["request"]


@pytest.mark.parametrize(
    ("tool", "arguments", "hint"),
    [
        ("api_get", {"endpoint": "GET /pet"}, "GET /pets"),
        ("api_get", {"endpoint": "https://other.invalid/v1/pets"}, "no endpoint"),
        ("api_get", {"endpoint": "createPet"}, "api_request"),
        ("api_get", {"endpoint": "DELETE /pets/7"}, "api_request"),
        ("api_get", {"endpoint": "listPets", "method": "POST"}, "no argument 'method'"),
        ("api_get", {"endpoint": "getPet"}, "requires"),
        ("api_get", {"endpoint": "getPet", "query": {"id": 7}}, "belongs in path_params"),
        ("api_get", {"endpoint": "getPet", "path_params": {"id": ".."}}, "id"),
        ("api_get", {"endpoint": "getPet", "path_params": {"id": ""}}, "id"),
        ("api_get", {"endpoint": "/pets/%2e%2e"}, "id"),
        ("api_get", {"endpoint": "/pets/7", "path_params": {"id": 8}}, "Keep one"),
        ("api_get", {"endpoint": "listPets", "query": {"limt": 1}}, "'limit'"),
        ("api_get", {"endpoint": "listPets", "query": {"limit": 101}}, "100"),
        ("api_get", {"endpoint": "/pets?_method=DELETE"}, "_method"),
        ("api_get", {"endpoint": "listPets", "headers": {"Authorization": "x"}}, "X-Trace"),
        ("api_get", {"endpoint": "listPets", "headers": {"X-Trace": "a\r\nB: c"}}, "'X-Trace'"),
        ("api_request", {"endpoint": "PATCH /pets/7"}, "DELETE /pets/{id}"),
        ("api_request", {"endpoint": "deletePet", "method": "GET"}, "no GET"),
        ("api_request", {"endpoint": "createPet", "cookies": {"a": "b"}}, "cookies"),
        ("api_request", {"endpoint": "putMe", "body": {"a": 1}}, "takes no body"),
        ("api_request", {"endpoint": "logIn", "body": [1]}, "form"),
        ("api_request", {"endpoint": "PUT /pets/7/photo", "body": {"file": "!"}}, "base64"),
    ],
)
def test_a_wrong_call_is_refused_before_sending(shop, api, tool, arguments, hint):
    assert hint in shop.refusal(tool, **arguments)
    assert not api.requests


@pytest.mark.parametrize(
    ("endpoint", "path_params", "reason"),
    [
        ("DELETE /pets/{id}", {"id": 7}, "deletes"),
        ("delete /pets/7", {}, "deletes"),
        ("DELETEPET", {"id": 7}, "deletes"),
        ("purgeCache", {}, "purge"),
        ("POST /ADMIN/cache/purge/", {}, "purge"),
        ("POST /orders", {}, "spends money"),
        ("placeorder", {}, "spends money"),
        ("/v1/orders", {}, "spends money"),
        ("POST /orders/7/Close", {}, "close"),
        ("POST /jobs/wipe", {}, "wipes"),
        ("POST /jobs/%57ipe", {}, "wipes"),
        ("runJob", {"id": "WIPE"}, "wipes"),
        *(
            ("runJob", {"id": word}, word.lower())
            for word in ("Drop", "RESET", "destroy", "bulk", "broadcast")
        ),
        ("putHost", {"zone": "LIVE", "id": "a"}, "is live"),
        ("putHost", {"zone": "live", "id": "a/b"}, "is live"),
        ("getPet", {"id": "all"}, "locks"),
    ],
)
def test_danger_needs_confirming_by_any_name(shop, api, endpoint, path_params, reason):
    call = {"endpoint": endpoint, "path_params": path_params}
    for unconfirmed in ({}, {"confirm_danger": "false"}):
        refusal = shop.refusal("api_request", **call, **unconfirmed)
        assert reason in refusal
        assert "confirm_danger" in refusal
    assert not api.requests
    shop.text("api_request", **call, confirm_danger=True)
    assert len(api.requests) == 1


def test_a_rule_stops_api_get_too_and_nothing_that_it_does_not_name(shop, api):
    assert "locks" in shop.refusal("api_get", endpoint="/pets/ALL")
    shop.text("api_get", endpoint="/pets/reset")
    shop.text("api_request", endpoint="PUT /zones/test/hosts/a")
    assert [sent.target for sent in api.requests] == ["/v1/pets/reset", "/v1/zones/test/hosts/a"]


def test_narrowing_keeps_digits_and_reports_what_it_did(shop, api):
    api.answer('[{"id":12345678901234567890123,"a":{"price":1.10,"b":2},"c":3},{"id":2},{"id":3}]')
    text = shop.text("api_get", endpoint="listPets", fields=["id", "a.price", "nope"], max_items=1)
    assert text.endswith('"body":[{"id":12345678901234567890123,"a":{"price":1.10}}]}')
    answer = json.loads(text)
    assert (answer["key"], answer["status"], answer["arrays"]) == ("GET /pets", 200, {"[]": 3})
    assert "nope" in answer["note"]["narrowing"]


def test_the_whole_body_is_read_before_narrowing(shop, api):
    api.answer(json.dumps({"padding": "x" * 3_000_000, "items": [{"id": 1, "b": 2}]}))
    assert shop.json("api_get", endpoint="listPets", fields=["items[].id"])["body"] == {"items": [{"id": 1}]}


@pytest.mark.parametrize("rows", [200, 75])
def test_a_list_is_cut_to_fit_and_its_next_page_comes_with_the_rest(shop, api, rows):
    """75 rows would fit, but for the header."""
    api.answer(json.dumps(sent := json.loads(ROWS)[:rows]), headers={"Link": "y" * 1500})
    text = shop.text("api_get", endpoint="listPets")
    answer = json.loads(text)
    shown = len(answer["body"])
    assert 38_000 < len(text) <= 40_000
    assert (answer["body"], answer.get("headers")) == (sent[:shown], None)
    assert calls_in(answer["note"]["size"])[0] == {"result_id": answer["result_id"], "offset": shown}
    last = shop.call("read_result", result_id=answer["result_id"], offset=-1)
    assert (json.loads(last.text), "Link: yyy" in last.notes) == (sent[-1:], True)


def test_text_is_cut_inside_valid_json(shop, api):
    api.answer(body := '"\n' * 50_000)
    text = shop.text("api_get", endpoint="listPets")
    assert 30_000 < len(text) <= 40_000
    assert body.startswith(json.loads(text)["body"])


def test_an_error_keeps_its_reason_and_a_redirect_is_not_followed(shop, api):
    api.answer('{"message":"no such pet"}', 404)
    answer = json.loads(shop.refusal("api_get", endpoint="/pets/7", fields=["id"]))
    assert (answer["status"], answer["body"]) == (404, {"message": "no such pet"})
    api.answer(b"", 302, {"Location": f"{api.url}/moved"})
    assert json.loads(shop.refusal("api_get", endpoint="/pets/7"))["headers"] == {
        "Location": f"{api.url}/moved"
    }
    assert len(api.requests) == 2


def test_not_modified_is_an_answer(shop, api):
    api.answer(b"", 304)
    answer = json.loads(shop.text("api_get", endpoint="/pets/7"))
    assert (answer["status"], answer.get("note")) == (304, None)


def test_the_journal_has_requests_with_their_ids_newest_first(shop, api):
    api.answer(
        '{"data":{"id":41,"session_id":"s-123456789","owner":{"id":3}}}', 201, {"Location": "/pets/41"}
    )
    shop.text("api_request", endpoint="createPet", body={"name": "Rex"}, reason="a trial", fields=["none"])
    shop.text("api_get", endpoint="listPets")
    shop.refusal("api_request", endpoint="DELETE /pets/41")
    api.behave(lambda received, connection: False)
    assert "may have happened" in shop.refusal("api_request", endpoint="POST /jobs/7")
    lost, made = shop.json("api_call_log", limit=2)["calls"]
    assert (lost["path"], lost["status"]) == ("/jobs/7", "no answer; it may have happened")
    assert made == {
        "time": made["time"],
        "endpoint": "POST /pets",
        "path": "/pets",
        "auth": "anonymous",
        "reason": "a trial",
        "status": 201,
        "ids": {"location": "/pets/41", "data.id": 41},
    }
