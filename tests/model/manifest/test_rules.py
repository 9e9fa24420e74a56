import pytest

from tests.model.manifest.building import FORM, SEND_ARGUMENTS, XML, assert_sole_problem, post, problems_of
from tests.support.gateway import one_tool

TOOL = "/tools/0"
REQUEST = f"{TOOL}/request"
BASE = one_tool({})
PROMPT = {"name": "p", "messages": [{"content": "Go."}]}
SKILL = {"name": "s", "content": "# Steps"}


def named(entry, count):
    return [entry | {"name": f"n{number}"} for number in range(count)]


def with_variants(keys=("a", "b"), selector=None, **tool):
    variants = {key: {"description": "One."} for key in keys}
    selector = selector or {"type": "string", "enum": list(keys)}
    return one_tool(
        tool.pop("request", None), {"k": selector}, **{"variantBy": "k", "variants": variants} | tool
    )


def with_prompt(**prompt):
    return BASE | {"prompts": [PROMPT | prompt]}


@pytest.mark.parametrize(
    ("build", "limit", "pointer"),
    [
        (lambda n: {"tools": named(BASE["tools"][0], n)}, 64, "/tools"),
        (lambda n: with_variants([f"v{i}" for i in range(n)]), 16, f"{TOOL}/variants"),
        (lambda n: BASE | {"prompts": named(PROMPT, n)}, 32, "/prompts"),
        (lambda n: BASE | {"skills": named(SKILL, n)}, 8, "/skills"),
        (lambda n: one_tool({}, name="n" * n), 94, f"{TOOL}/name"),
        (lambda n: with_prompt(name="n" * n), 94, "/prompts/0/name"),
        (lambda n: BASE | {"skills": [SKILL | {"name": "n" * n}]}, 64, "/skills/0/name"),
        (lambda n: one_tool({}, description="é" * n), 4096, f"{TOOL}/description"),
        (lambda n: one_tool({"description": "é" * n}), 4096, f"{REQUEST}/description"),
        (lambda n: BASE | {"description": "é" * n}, 4096, "/description"),
        (lambda n: BASE | {"instructions": "é" * n}, 16384, "/instructions"),
    ],
)
def test_a_limit_can_be_reached_but_not_passed(build, limit, pointer):
    assert [found for found in problems_of(build(limit)) if found.severity == "error"] == []
    assert_sole_problem(build(limit + 1), "error", "limit", pointer, f"{limit:,}")


@pytest.mark.parametrize(
    ("manifest", "code", "pointer", "says"),
    [
        ([], "wrong-type", "", "an object"),
        ({}, "missing-field", "/tools", "tools"),
        ({"tools": []}, "too-few", "/tools", "empty"),
        ({"tools": {}}, "wrong-type", "/tools", "a list"),
        ({"tools": ["t"]}, "wrong-type", TOOL, "an object"),
        ({"openapi": "3.1.0"}, "not-a-manifest", "", "OpenAPI"),
        *((BASE | {"version": v}, "unsupported-version", "/version", "1") for v in (0, 3, 1.5, True)),
        (BASE | {"explorer": {}}, "needs-version-2", "/explorer", "version 2"),
        *(
            (one_tool({}, **{field: True}), "needs-version-2", f"{TOOL}/{field}", "version 2")
            for field in ("destructive", "idempotent", "response")
        ),
        (BASE | {"promts": []}, "unknown-field", "/promts", "'prompts'"),
        (one_tool({}, input_schema={}), "unknown-field", f"{TOOL}/input_schema", "'inputSchema'"),
        (one_tool({}, Name="u"), "duplicate-key", f"{TOOL}/Name", "twice"),
        *((one_tool({}, name=n), "bad-name", f"{TOOL}/name", "A-Z") for n in ("", "a b", "a.b", "é", "a\n")),
        (one_tool({}, readOnly="false"), "wrong-type", f"{TOOL}/readOnly", "true or false"),
        (
            {"tools": BASE["tools"] + one_tool({}, name="T")["tools"]},
            "duplicate-name",
            "/tools/1/name",
            "case",
        ),
        (one_tool(None), "request-or-variants", TOOL, "Add"),
        (with_variants(request={}), "request-or-variants", TOOL, "never both"),
        (with_variants(["a"]), "too-few", f"{TOOL}/variants", "2"),
        (with_variants(variantBy=None), "bad-variants", f"{TOOL}/variants", "variantBy"),
        (with_variants(variantBy="other"), "bad-variants", f"{TOOL}/variantBy", "other"),
        (one_tool({}, variantBy="k"), "bad-variants", f"{TOOL}/variantBy", "variants"),
        *(
            (with_variants(selector=selector), "bad-variants", f"{TOOL}/{where}", says)
            for selector, where, says in [
                ({"type": "string"}, "inputSchema/properties/k", "enum"),
                ({"type": "integer", "enum": [1, 2]}, "inputSchema/properties/k", "string"),
                ({"type": "string", "enum": ["a", "b", "c"]}, "inputSchema/properties/k/enum", "'c'"),
                ({"type": "string", "enum": ["a"]}, "variants/b", "'b'"),
            ]
        ),
        (with_prompt(name="a b"), "bad-name", "/prompts/0/name", "A-Z"),
        (with_prompt(messages=[]), "too-few", "/prompts/0/messages", "empty"),
        (with_prompt(arguments=[{"name": "a"}] * 2), "duplicate-name", "/prompts/0/arguments/1/name", "'a'"),
        *(
            (with_prompt(messages=[message]), code, f"/prompts/0/messages/0/{field}", says)
            for message, code, field, says in [
                ({"content": "{a}"}, "undeclared-placeholder", "content", "prompt's arguments"),
                ({"content": '{"a": 1}'}, "bad-brace", "content", "version 2"),
                ({"content": "x", "role": "system"}, "bad-value", "role", "assistant"),
            ]
        ),
        (BASE | {"prompts": [PROMPT] * 2}, "duplicate-name", "/prompts/1/name", "'p'"),
        (BASE | {"skills": [SKILL] * 2}, "duplicate-name", "/skills/1/name", "'s'"),
        (BASE | {"skills": [{"name": "s"}]}, "missing-field", "/skills/0/content", "content"),
        (BASE | {"skills": [SKILL | {"name": "a/b"}]}, "bad-name", "/skills/0/name", "A-Z"),
    ],
)
def test_refused_manifests(manifest, code, pointer, says):
    assert_sole_problem(manifest, "error", code, pointer, says)


BAD_PATHS = ["", "x", "https://h/x", "//h/x", "/..", "/a/../b", "/./a", "/..;/a", "/a%20b", "/a?b", "/a#b"]
BAD_PATHS += ["/a b", "/a\n", "/a\u00a0", "/a\\b"]
OWN_HEADERS = ["Content-Type", "HOST", "content-length", "Transfer-Encoding", "Connection", "Upgrade"]
UNESCAPABLE_XML = ["<{id}/>", "<a b={id}/>", "<a {id}='1'/>", "<a><![CDATA[{id}]]></a>", "<!-- {id} --><a/>"]


@pytest.mark.parametrize(
    ("request_", "code", "where", "says"),
    [
        *(({"path": path}, "bad-path", "path", "A path") for path in BAD_PATHS),
        *(({"method": m}, "bad-value", "method", "PATCH") for m in ("OPTIONS", "TRACE", "get.0", 1)),
        *(
            ({"headers": {n: "1"}}, "forbidden-header", f"headers/{n}", n)
            for n in [*OWN_HEADERS, "X-Proxy-Key"]
        ),
        *(
            ({"headers": {name: "{id}"}}, "credential", f"headers/{name}", "route")
            for name in ("Authorization", "cookie", "X-API-KEY", "Proxy-Authorization", "Private-Token")
        ),
        *(
            ({"query": {name: "1"}}, "credential", f"query/{name}", "route")
            for name in ("access_token", "API_KEY", "apiKey", "key", "client_secret")
        ),
        (post({"a": {"Password": "x"}}), "credential", "body/a/Password", "route"),
        ({"headers": {"a b": "1"}}, "bad-name", "headers/a b", "header name"),
        ({"headers": {"A": "1", "a": "2"}}, "duplicate-key", "headers/a", "twice"),
        ({"headers": {"A": "1\r\nB: 2"}}, "bad-value", "headers/A", "line break"),
        ({"query": {"{id}": "1"}}, "bad-name", "query/{id}", "plain text"),
        ({"query": {"a/~": [1]}}, "wrong-type", "query/a~1~0", "a string"),
        ({"querry": {}}, "unknown-field", "querry", "'query'"),
        ({"timeout": 5}, "unknown-field", "timeout", "The fields are"),
        ({"Path": "/{ID}"}, "undeclared-placeholder", "Path", "'id'"),
        ({"query": {"a": "{b}"}}, "undeclared-placeholder", "query/a", "inputSchema"),
        (post({"a": ["{b}"]}), "undeclared-placeholder", "body/a/0", "inputSchema"),
        *(
            ({"query": {"a": t}}, "bad-brace", "query/a", "version 2")
            for t in ("{", "}", "{}", "{a b}", "{{id}}")
        ),
        (post({"{id}": {}}), "bad-brace", "body/{id}", "name"),
        ({"path": "/{+id}"}, "needs-version-2", "path", "version 2"),
        ({"query": {"a": {"value": "{id}"}}}, "needs-version-2", "query/a", "version 2"),
        ({"encoding": {}}, "needs-version-2", "encoding", "version 2"),
        (post("{id}"), "needs-version-2", "body", "version 2"),
        (post({}, method="GET"), "body-not-allowed", "bodyMode", "GET"),
        (SEND_ARGUMENTS | {"method": "HEAD"}, "body-not-allowed", "bodyMode", "HEAD"),
        ({"method": "POST", "body": {}}, "body-mode", "body", "template"),
        (SEND_ARGUMENTS | {"body": {}}, "body-mode", "body", "template"),
        (post(None), "body-mode", "bodyMode", "body"),
        (post({}, bodyMode="raw"), "bad-value", "bodyMode", "arguments"),
        *(
            (post({}, kind), "bad-value", "contentType", "media type")
            for kind in ("json", "a/b\r\n;c", "a/{id}")
        ),
        (post("é", "text/plain; charset=latin1"), "bad-value", "contentType", "UTF-8"),
        (post("a={id}", FORM), "body-type", "body", "object"),
        (post({"a": "{id}"}, XML), "body-type", "contentType", "string"),
        (post("a,{id}", "text/csv"), "body-type", "body", "structure"),
        *((post(body, XML), "body-type", "body", "quoted attribute") for body in UNESCAPABLE_XML),
    ],
)
def test_refused_requests(request_, code, where, says):
    assert_sole_problem(
        one_tool(request_, {"id": "string"}, ["id"]), "error", code, f"{REQUEST}/{where}", says
    )


@pytest.mark.parametrize(
    ("manifest", "code", "pointer"),
    [
        (one_tool({"path": "/{a}/{a}"}, {"a": "string"}), "optional-path-argument", f"{REQUEST}/path"),
        (one_tool({}, {"a": "string"}), "unused-argument", f"{TOOL}/inputSchema/properties/a"),
        (one_tool({"query": {"a": "{a}"}}, {"a": "object"}), "structured-argument", f"{REQUEST}/query/a"),
        (one_tool({}, description=None), "no-description", TOOL),
        (
            with_variants(variants={"a": {"description": "A."}, "b": {}}),
            "no-description",
            f"{TOOL}/variants/b",
        ),
        *(
            (one_tool({"method": method}, readOnly=True), "read-only-write", f"{TOOL}/readOnly")
            for method in ("PUT", "PATCH", "DELETE")
        ),
        (one_tool({}, name="n" * 60), "client-limit", f"{TOOL}/name"),
        (BASE | {"author": "A"}, "unknown-field", "/author"),
        (one_tool({}, outputSchema={}), "unknown-field", f"{TOOL}/outputSchema"),
    ],
)
def test_warnings(manifest, code, pointer):
    assert_sole_problem(manifest, "warning", code, pointer)


@pytest.mark.parametrize(
    "manifest",
    [
        BASE | {"$schema": "manifest.schema.json", "x-note": 1, "version": 1.0},
        one_tool({"x-note": 1, "path": "/v1/a..b/.well-known/é:run/"}),
        one_tool({"method": "POST"}, readOnly=True),
        one_tool({"query": {"pageToken": "{a.b-c_1}", "key": "{a.b-c_1}"}}, {"a.b-c_1": "string"}),
        one_tool(post({"password": "{a}"}, 'application/json; charset="UTF-8"'), {"a": "string"}),
        one_tool(post("<?xml version='1.0'?><a b='>{a}'><![CDATA[<]]>{a}</a>", XML), {"a": "string"}),
        BASE | {"instructions": "Ids look like {this}.", "skills": [SKILL | {"content": '{"a": 1}'}]},
    ],
)
def test_ordinary_manifests_pass_in_silence(manifest):
    assert problems_of(manifest) == []
