"""curl commands, in each shell's quoting, as operations."""

import pytest

from tests.specs.sources.reading import body, drafted, made, operations, parameters, problem

POSIX = r"""curl 'https://shop.test/orders/42?note=a%20b&dry=true' \
  -H 'authorization: Bearer abc' \
  -H 'content-type: application/json' \
  --data-raw '{"title":"it'\''s 5% \"off\" & é","count":2}'
"""
SPELLINGS = {
    "ansi": r"""curl 'https://shop.test/orders/42?note=a%20b&dry=true' -H 'authorization: Bearer abc' \
  -H 'content-type: application/json' --data-raw $'{"title":"it\'s 5% \\"off\\" & \u00e9","count":2}' ;""",
    "double": r"""$ curl -sSXPOST "https://shop.test/orders/42?note=a+b&dry=true" \
  -H"Authorization: Bearer $T" \
  --json "{\"title\":\"it's 5% \\\"off\\\" & é\",\"count\":2}" 2>/dev/null | jq '.id'""",
    "heredoc": r"""BASE=https://shop.test
curl "${BASE}/orders/42" --url-query 'note=a b' --url-query dry=true --oauth2-bearer abc -d @- <<'END'
{"title":"it's 5% \"off\" & é","count":2}
END""",
    "cmd": r"""curl ^"https://shop.test/orders/42?note=a^%^20b^&dry=true^" ^
  -H ^"authorization: Bearer abc^" ^
  -H "content-type: application/json" ^
  --data-raw ^"^{^\^"title^\^":^\^"it's 5^% ^\^\^\^"off^\^\^\^" ^& ^é^\^",^\^"count^\^":2^}^" &""",
    "old cmd": 'curl "https://shop.test/orders/42?note=a"%"20b&dry=true" '
    '-H "authorization: Bearer %TOKEN%" '
    r'''--data-raw "{""title"":""it's 5"%" \\""off\\"" & é"",""count"":2}"''',
    "powershell": r"""PS C:\> curl.exe "https://shop.test/orders/42?note=a%20b&dry=true" `
  -H "authorization: Bearer $env:TOKEN" `
  -d '{"title":"it''s 5% \"off\" & é","count":2}'""",
    "cmdlet": r"""$session = New-Object Microsoft.PowerShell.Commands.WebRequestSession
$session.UserAgent = "Mozilla/5.0 (Windows NT 10.0; Win64; x64)"
Invoke-WebRequest -UseBasicParsing -Uri "https://shop.test/orders/42?note=a%20b&dry=true" `
-Method "POST" `
-WebSession $session `
-Headers @{
"authority"="shop.test"
  "authorization"="Bearer abc"
  "sec-ch-ua"="`"Chromium`";v=`"1`""
} `
-ContentType "application/json" `
-Body ([Text.Encoding]::UTF8.GetBytes("{`"title`":`"it's 5% \`"off\`" & $([char]233)`",`"count`":2}"))""",
    "markdown": f"It's simple, and\ncurl is all that you need:\n\n```sh\n{POSIX}```\nThat's all.",
    "no backslashes": POSIX.replace(" \\\n", "\n"),
    "space after backslashes": POSIX.replace("\\\n", "\\ \n"),
    "joined lines": POSIX.replace("\\\n", "\\ "),
}


def test_values_become_arguments_with_types_and_examples():
    tool = drafted(POSIX).manifest["tools"][0]
    assert tool["request"]["path"] == "/orders/{order_id}"
    assert tool["inputSchema"]["required"] == ["order_id"]
    assert tool["inputSchema"]["properties"] == {
        "order_id": {"type": "integer", "description": "Example: 42."},
        "note": {"type": "string", "description": 'Example: "a b".'},
        "dry": {"type": "boolean", "description": "Example: true."},
        "title": {"type": "string", "description": 'Example: "it\'s 5% \\"off\\" & é".'},
        "count": {"type": "integer", "description": "Example: 2."},
    }


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_shell_says_the_same(spelling, line_end):
    assert made(SPELLINGS[spelling].replace("\n", line_end)) == made(POSIX)


@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("/api/2/users/7/posts/8.json", "/api/2/users/{user_id}/posts/{post_id}.json"),
        ("/2010-04-01/categories/3", "/2010-04-01/categories/{category_id}"),
        ("/repos/OWNER/REPO/issues", "/repos/{owner}/{repo}/issues"),
        ("/a/{one}/:two/<three>/$FOUR", "/a/{one}/{two}/{three}/{FOUR}"),
        ("/v1/customers/cus_N4ffrFe", "/v1/customers/{customer_id}"),
        ("/jobs/0b9f6c1e-1111-4222-8333-444455556666:cancel", "/jobs/{job_id}:cancel"),
        ("/v1beta1/oauth2/s3/ec2-instances/getUserProfileByEmail", None),
    ],
)
def test_the_values_in_a_path(path, template):
    assert list(operations(f'curl "https://shop.test{path}"')) == [f"GET {template or path}"]


@pytest.mark.parametrize(
    ("options", "method", "kind", "fields"),
    [
        ("-d a=1 -d 'b=x&c=y' --data-urlencode 'd=p&q'", "POST", "application/x-www-form-urlencoded", "abcd"),
        ("-F a=1 -F 'b=@cat.png;type=image/png'", "POST", "multipart/form-data", "ab"),
        ("-X patch -d '{\"a\": '$A', // why\n\"b\": [1,],}'", "PATCH", "application/json", "ab"),
        ("-T report.pdf", "PUT", "application/octet-stream", ""),
        ("-H 'Content-Type: text/csv' --data-binary @/etc/hostname", "POST", "text/csv", ""),
        ("-d '<a b=\"c\"/>'", "POST", "application/xml", ""),
        (
            "-H 'content-type: multipart/form-data; boundary=X' --data-raw $'--X\\r\\nContent-Disposition:"
            ' form-data; name="a"\\r\\n\\r\\n1\\r\\n--X\\r\\nContent-Disposition: form-data; name="b";'
            ' filename="b.png"\\r\\n\\r\\n\\r\\n--X--\'',
            "POST",
            "multipart/form-data",
            "ab",
        ),
    ],
)
def test_bodies(options, method, kind, fields):
    found, schema = body(operations(f"curl https://shop.test/a {options}")[f"{method} /a"])
    assert (found, "".join(schema.get("properties", ""))) == (kind, fields)


def test_examples_of_one_operation_are_merged():
    found = operations(
        "# Change an item\n"
        "curl -X PUT 'shop.test/items/1?tag=a&tag=b' -H 'X-Shop: 1' --json '{\"size\": 1, \"a\": null}'\n"
        "curl -X PUT 'shop.test/items/ID_2?zip=12345' -H 'x-shop: b' -H 'X-Once: 1' --json '{\"size\": 1.5}'"
        " && curl -G shop.test/items -d limit=5 --next -I shop.test/items".replace("ID_2", ":item")
    )
    assert list(found) == ["PUT /items/{item_id}", "GET /items", "HEAD /items"]
    change = found["PUT /items/{item_id}"]
    assert change["description"] == "Change an item"
    assert {name: (one["schema"]["type"], one["required"]) for name, one in parameters(change).items()} == {
        "item_id": ("integer", True),
        "tag": ("array", False),
        "zip": ("string", False),
        "X-Shop": ("string", True),
        "X-Once": ("integer", False),
    }
    assert body(change)[1]["properties"] == {
        "size": {"type": "number", "description": "Example: 1."},
        "a": {},
    }
    assert list(parameters(found["GET /items"])) == ["limit"]


def test_a_browsers_headers_are_dropped_and_a_version_is_kept():
    headers = (
        "User-Agent: x",
        "Accept: */*",
        "sec-fetch-mode: cors",
        "Referer: /",
        "Shop-Version: 2022-06-28",
    )
    found = operations("curl shop.test/a " + " ".join(f"-H '{header}'" for header in headers))["GET /a"]
    assert [(one["name"], one["schema"]["enum"]) for one in found["parameters"]] == [
        ("Shop-Version", ["2022-06-28"])
    ]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("-u me:pw", 'kind = "basic"'),
        ("-H 'Authorization: token abc'", 'needs prefix = "token "'),
        ("-H 'X-Shop-Key: abc'", 'kind = "header", name = "X-Shop-Key"'),
        ("-b 'theme=dark; sid=abc'", 'kind = "cookie", name = "sid"'),
        ("-G -d key=abc123", 'kind = "query", name = "key"'),
        ('--json \'{"api_key": "abc", "a": 1}\'', 'kind = "body", name = "api_key"'),
        ("--digest -u me:pw", "a kind that a route cannot send"),
    ],
)
def test_the_draft_names_the_routes_credential(options, advice):
    found = drafted(f"curl https://shop.test/a {options}")
    assert advice in found.comment
    assert set(found.manifest["tools"][0]["inputSchema"]["properties"]) <= {"a"}


@pytest.mark.parametrize(
    ("command", "line", "says"),
    [
        ("curl shop.test \\\n  -H 'X: hunter2", 3, "column 6 is never closed"),
        ('curl ^"https://shop.test/hunter2', 2, "never closed"),
        ("curl -d @- shop.test <<END\nhunter2", 2, "never closed"),
        ("curl -u me:hunter2", 2, "no URL"),
        ("curl shop.test -H", 2, "-H, lacks a value"),
        ("curl https://shop.test -H Authorization: hunter2", 2, "Check its quotes"),
        ("curl https://me:hunter2/x@shop.test", 2, "no valid host"),
        ("curl ftp://me:hunter2@shop.test", 2, "neither http nor https"),
        ("curl shop.test -X hunter2", 2, "its method"),
    ],
)
def test_a_bad_command_is_refused_with_its_line_and_is_not_quoted(command, line, says):
    found = problem(f"curl shop.test/fine\n{command}")
    assert (found.line, says in found.message, "hunter2" in found.message) == (line, True, False)


def test_a_page_that_asks_for_json_still_does():
    found = operations("curl shop.test/a -H 'Accept: application/json, text/plain, */*'")["GET /a"]
    assert parameters(found)["Accept"]["schema"]["enum"] == ["application/json"]


def test_a_spec_that_quotes_a_command_is_still_a_spec():
    spec = "info:\n  description: |\n    curl https://shop.test/a\nopenapi: 3.0.0\npaths: {/b: {get: {}}}"
    assert drafted(spec).manifest["tools"][0]["request"]["path"] == "/b"
