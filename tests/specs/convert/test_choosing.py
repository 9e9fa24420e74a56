"""What a model chooses a tool by: its name, a schema that clients keep whole, and which tools there are."""

import json

import pytest

from ravensport.model.manifest.reader import validate
from tests.specs.convert.drafting import draft
from tests.specs.openapi.building import STRING, STRINGS, document, getting, parameter, posting, record


@pytest.mark.parametrize(
    "named",
    [
        {"/items/{item_id}": ("read_item_items__item_id__get", "read_item")},
        {"/a": ("readItemUsingGET_1", "read_item"), "/b": ("UsersController_findAll", "users_find_all")},
        {"/pets": ("list", "list_pets"), "/users": ("list", "list_users")},
        {"/города": ("", "get_goroda"), "/улицы": ("", "get_ulitsy")},
        {"/a": ("servers_destroy_withAssociatedResourcesSelective", "servers_destroy_with_associated")},
        {
            "/b": ("getCreditNoteAttachmentByFileNameAndVersion", "get_credit_note_attachment_by_file_name"),
            "/c": ("getManualJournalAttachmentByFileNameAndVersion", "get_manual_journal_attachment_by_file"),
        },
        {
            "/v1/policies": ("listAdmissionregistrationV1ValidatingPolicy", "list_v1_validating_policy"),
            "/v2/policies": ("listAdmissionregistrationV2ValidatingPolicy", "list_v2_validating_policy"),
        },
    ],
)
def test_names_keep_what_tells_tools_apart(named):
    spec = document({path: {"get": {"operationId": written}} for path, (written, _) in named.items()})
    assert list(draft(spec).tools) == [name for _, name in named.values()]


def test_arguments_in_other_scripts_can_be_told_apart():
    names = {"gorod": "город", "ulitsa": "улица", "u57ceu5e02": "城市"}
    properties = draft(getting(*map(parameter, names.values()))).schema["properties"]
    assert list(properties) == list(names)
    assert all(own in properties[name]["description"] for name, own in names.items())


MANY = [f"field_number_{number}" for number in range(400)]
DEEP = record(**{name: record(inner=STRING | {"description": "word " * 30}) for name in MANY[:90]})
ID = STRING | {"description": "Which one."}


@pytest.mark.parametrize(
    ("spec", "arguments", "sent"),
    [
        (
            posting(record("id", id=ID, deep=DEEP)),
            {"id": "7", "deep": {MANY[80]: {"inner": "x"}}},
            '{"id":"7","deep":{"field_number_80":{"inner":"x"}}}',
        ),
        (
            getting(parameter("id", schema=ID, required=True), *(parameter(n, schema=STRINGS) for n in MANY)),
            {"id": "7", "other_query": {MANY[399]: ["a", "b"]}},
            "/x?id=7&field_number_399=a&field_number_399=b",
        ),
        (
            posting(record("id", id=ID, **dict.fromkeys(MANY, STRING))),
            {"id": "7", MANY[399]: "x"},
            '{"id":"7","field_number_399":"x"}',
        ),
        (
            posting(record("an-id", **dict.fromkeys(["an-id", *MANY], STRING))),
            {"body": {"an-id": "7", MANY[399]: "x"}},
            '{"an-id":"7","field_number_399":"x"}',
        ),
    ],
    ids=["deep", "query", "fields", "renamed fields"],
)
def test_a_schema_stays_small_and_the_rest_can_be_sent(gateway, upstream, spec, arguments, sent):
    drafted = draft(spec)
    assert len(json.dumps(drafted.schema)) < 5000
    assert drafted.schema["properties"].get("id", ID) == ID
    assert validate(drafted.text)[1] == []
    result = gateway.bridge(drafted.manifest, upstream.url).rpc(
        "tools/call", {"name": "t", "arguments": arguments}
    )
    assert not result["isError"], result
    assert (upstream.requests[0].body.decode() or upstream.requests[0].target) == sent


def test_where_not_all_fit_central_resources_stay_and_administration_goes():
    paths = {f"/admin/a{number}": {"get": {}} for number in range(30)}
    paths |= {f"/side{number}": {"post": {}, "get": {}} for number in range(70)}
    paths |= {f"/issues/{{id}}/part{number}": {"get": {}} for number in range(9)}
    spec = document(paths | {"/issues": {"get": {}, "post": {}}})
    drafted = draft(spec)
    assert {"get_issues", "post_issues"} <= drafted.tools.keys()
    assert not [name for name in drafted.tools if "admin" in name or "post_side" in name]
    assert "explorer" in drafted.comment
    assert len(draft(spec, paths=("/admin/*",)).tools) == 30


@pytest.mark.parametrize(
    ("path", "fields", "reads"),
    [
        ("/auth.revoke", {}, False),
        ("/logout", {"operationId": "getLogout", "summary": "Get Logout"}, False),
        ("/session/sign-out", {}, False),
        ("/users/delete/{id}", {}, False),
        ("/api.php?action=delete", {}, False),
        ("/x", {"operationId": "revokeToken"}, False),
        ("/sms/send.json", {}, False),
        ("/updates", {}, True),
        ("/add-ons", {}, True),
        ("/deleted", {}, True),
        ("/reset/status", {}, True),
        ("/update", {"operationId": "checkUpdate"}, True),
        ("/password/reset", {"summary": "Returns the form"}, True),
    ],
)
def test_a_get_that_is_plainly_a_write_is_not_read_only(path, fields, reads):
    spec = document({path: {"get": fields}, "/plain": {"get": {}}})
    assert next(iter(draft(spec).tools.values())).get("readOnly", False) == reads
    assert len(draft(spec, read_only=True).tools) == 1 + reads


def test_importing_a_draft_warns_of_a_route_without_its_prefix(gateway, upstream):
    text = draft(getting(servers=[{"url": "/api/v1"}])).text
    slug = gateway.bridge(json.loads(text[text.index("\n{\n") :]), upstream.url).slug
    (problem,) = gateway.admin.put(f"/bridges/{slug}", content=text).json()["problems"]
    assert f"should be {upstream.url}/api/v1." in problem["message"]


@pytest.mark.parametrize("is_required", [True, False])
@pytest.mark.parametrize("name", ["id", "an-id"])
def test_a_large_schema_keeps_what_its_request_names(gateway, upstream, name, is_required):
    late = f"{MANY[399]}_with_a_default"
    fields = dict.fromkeys([name, *MANY], STRING) | (
        {late: STRING | {"default": "d"}} if name == "id" else {}
    )
    spec = posting(record(name, *fields.keys() & {late}, **fields))
    spec["paths"]["/x"]["post"]["requestBody"]["required"] = is_required
    drafted = draft(spec)
    assert len(json.dumps(drafted.schema)) < 5000
    bridge = gateway.bridge(drafted.manifest, upstream.url)
    assert bridge.call().is_error == is_required
    assert not bridge.call({"id": "7"} if name == "id" else {"body": {name: "7"}}).is_error
    assert upstream.last.json == {name: "7"} | ({late: "d"} if name == "id" else {})
