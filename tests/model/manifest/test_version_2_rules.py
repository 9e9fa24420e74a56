import pytest

from tests.model.manifest.building import FORM, MULTIPART, assert_sole_problem, post, problems_of, styled
from tests.support.gateway import one_tool

REQUEST = "/tools/0/request"
FILE = {"type": "string", "contentEncoding": "base64"}


def with_encoding(content_type=MULTIPART, name="field", **entry):
    return post({"field": "{a}"}, content_type, encoding={name: entry})


@pytest.mark.parametrize(
    ("request_", "code", "pointer", "says"),
    [
        ({"query": {"t": styled(style="simple")}}, "bad-value", "query/t/style", "header's"),
        ({"headers": {"T": styled(style="form")}}, "bad-value", "headers/T/style", "simple"),
        ({"query": {"t": styled(style="matrix")}}, "bad-value", "query/t/style", "deepObject"),
        ({"query": {"t": styled(explode="yes")}}, "wrong-type", "query/t/explode", "true or false"),
        ({"query": {"t": styled(explod=True)}}, "unknown-field", "query/t/explod", "'explode'"),
        ({"query": {"t": {"style": "form"}}}, "missing-field", "query/t/value", "'value'"),
        ({"query": {"t": styled(value="x{a}")}}, "bad-value", "query/t/value", "one placeholder"),
        ({"query": {"t": styled(value="{z}")}}, "undeclared-placeholder", "query/t/value", "{z}"),
        ({"query": {"api_key": styled()}}, "credential", "query/api_key", "route"),
        ({"headers": {"Host": styled()}}, "forbidden-header", "headers/Host", "gateway"),
        ({"query": {"t": "{+a}"}}, "bad-brace", "query/t", "Only a path"),
        ({"query": {"t": "up{job=1}"}}, "bad-brace", "query/t", "double it"),
        (post({"q": "{{ a }"}), "bad-brace", "body/q", "double it"),
        (post("{{ a(id: {a}) }}", "application/graphql"), "body-type", "body", "structure"),
        (with_encoding("application/json"), "body-type", "encoding", FORM),
        ({"encoding": {"field": {}}}, "body-type", "encoding", FORM),
        (with_encoding(name="feild"), "bad-name", "encoding/feild", "'field'"),
        (with_encoding(FORM, filename="a"), "body-type", "encoding/field", MULTIPART),
        (with_encoding(style="simple"), "bad-value", "encoding/field/style", "deepObject"),
        (with_encoding(contentType="a/b\r\nX: 1"), "bad-value", "encoding/field/contentType", "media type"),
        (with_encoding(filename="{z}"), "undeclared-placeholder", "encoding/field/filename", "{z}"),
    ],
)
def test_request_errors(request_, code, pointer, says):
    assert_sole_problem(one_tool(request_, {"a": {}}, version=2), "error", code, f"{REQUEST}/{pointer}", says)


@pytest.mark.parametrize(
    ("fields", "code", "pointer"),
    [
        ({"readOnly": True, "destructive": True}, "bad-value", "destructive"),
        ({"idempotent": "yes"}, "wrong-type", "idempotent"),
        ({"response": {"maxItems": 0}}, "bad-value", "response/maxItems"),
        ({"response": {"maxChars": "9"}}, "wrong-type", "response/maxChars"),
        ({"response": {"fields": "id"}}, "wrong-type", "response/fields"),
        ({"response": {"max_items": 1}}, "unknown-field", "response/max_items"),
    ],
)
def test_tool_errors(fields, code, pointer):
    assert_sole_problem(one_tool({}, version=2, **fields), "error", code, f"/tools/0/{pointer}")


@pytest.mark.parametrize(
    ("request_", "schema"),
    [
        ({"query": {"t": styled()}}, {"type": "array", "items": {"type": "string"}}),
        ({"headers": {"T": styled()}}, "object"),
        ({"path": "/{+a}"}, "string"),
        ({"query": {"t": "{{{a}}}"}}, "string"),
        (post("{a}"), "object"),
        (post("{a}", "text/csv"), "string"),
        (post({"f": "{a}"}, MULTIPART), FILE),
        (post({"f": "x"}, MULTIPART, encoding={"f": {"filename": "{a}"}}), "string"),
    ],
)
def test_a_feature_is_sound_in_version_2_and_named_in_version_1(request_, schema):
    assert problems_of(one_tool(request_, {"a": schema}, ["a"], version=2)) == []
    (error,) = (p for p in problems_of(one_tool(request_, {"a": schema}, ["a"])) if p.severity == "error")
    assert 'Set "version": 2' in error.message


def test_an_object_cannot_be_a_whole_text_body():
    manifest = one_tool(post("{a}", "text/csv"), {"a": "object"}, version=2)
    assert_sole_problem(manifest, "warning", "structured-argument", f"{REQUEST}/body", "string")
