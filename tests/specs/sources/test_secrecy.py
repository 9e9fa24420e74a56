"""No secret of an example reaches what is stored or drafted."""

import json

import pytest

from tests.specs.sources.reading import collection, drafted, entries, request, stored

RANDOM = (
    "9f86d081884c7d659a2feaa0c55ad015",
    "kXvQzRmTbWnYpLcHdJfGsAeU",
    "0b9f6c1e-1111-4222-8333-444455556666",
)
NAMED_PLACES = [
    "-H 'Authorization: Bearer @'",
    "-H 'Authorization: @ x'",
    "-H 'X-Api-Key: @'",
    "-H 'X-Session: @'",
    "-H 'Cookie: a=@; b=c'",
    "-H 'Referer: https://shop.test/?t=@'",
    "-H 'X-Auth-Version: @'",
    "-b 'a=@'",
    "-u me:@",
    "-u @:",
    "-U me:@ -x http://me:@@proxy.test",
    "--oauth2-bearer @",
    "--url https://me:@@shop.test/b",
    "--url 'https://shop.test/b;jsessionid=@?token=@#@'",
    "--url 'https://shop.test/b/token=@/c&sig=@'",
    "-G -d sig=@ -d 'next=https://x.test/?access_token%3D@'",
    "-d 'user[password]=@&code=@'",
    "-F client_secret=@",
    """-F 'meta={"pwd":"@"}'""",
    """--json '{"a": [{"newPassword": "@"}], "credentials": {"b": "@"}}'""",
    """--json '[{"name": "pin", "value": "@"}]'""",
    """--json '"@"'""",
    """--json '{"query": "mutation { login(p: \\"@\\") { id } }"}'""",
    "-d '<login><p>@</p></login>'",
    "-d @",
]
ANY_PLACES = [
    "--url https://shop.test/hooks/@/x",
    "--url https://shop.test/bot1:@/{x}",
    "-G -d a=@ -d @",
    "-H 'X-A: @' -H 'Shop-Version: @'",
    """--json '{"a": "see @", "@": 1}'""",
    "\n# Use @ here\ncurl shop.test/c",
]


def assert_absent(secret, source):
    assert secret not in stored(source) + drafted(source).text


def command(options, secret):
    return "curl https://shop.test/a " + options.replace("@@", "@\0").replace("@", secret).replace("\0", "@")


@pytest.mark.parametrize("options", NAMED_PLACES)
def test_whatever_stands_where_secrets_do(options):
    assert_absent("swordfish", command(options, "swordfish"))


@pytest.mark.parametrize("options", ANY_PLACES)
def test_what_looks_random_or_is_a_secret_elsewhere(options):
    for secret in RANDOM:
        assert_absent(secret, command(options, secret))
    assert_absent("swordfish", command(options, "swordfish") + "\ncurl shop.test/z -u me:swordfish")


def test_the_secrets_of_a_collection():
    saved = {"code": 200, "body": '{"a": "leak1"}', "header": entries(**{"Set-Cookie": "a=leak2"})}
    item = request(
        "https://shop.test/{{hidden}}/{{plain}}?a={{apiKey}}&b={{hidden}}",
        "Log in with leak-3",
        method="POST",
        description="Send leak-4, or `curl -u me:leak5 -H 'Authorization: Basic leak6'`. Password: leak7",
        header=[{"key": "X-Token", "value": "leak8", "disabled": True}, *entries(A="{{plain}}")],
        body={"mode": "raw", "raw": json.dumps({"a": "{{hidden}}", "b": "{{plain}}"})},
        auth={"type": "oauth2", "oauth2": entries(accessToken="{{plain}}", clientSecret="leak-3")},
    )
    variables = [
        *entries(apiKey="leak-4", plain="leak-9", unused="leak10"),
        {"key": "hidden", "value": "leak0", "type": "secret"},
    ]
    event = [{"script": {"exec": ["key = 'leak11'"]}}]
    assert_absent("leak", collection(item | {"response": [saved]}, variable=variables, event=event))


def test_a_stand_in_takes_no_word_out_of_a_path():
    source = "curl shop.test/password/access -u me:password -H 'X-Token: <your access token>'"
    assert "/password/access" in stored(source)
