"""What a route's secret may hold, and which credential it stays with."""

import json
from base64 import b64encode

import pytest

from tests.support.gateway import one_tool, run_command, unique

URL = "https://api.example.com"
TOOL = one_tool({"method": "POST", "path": "/one"})
OLD, NEW = "the-old-secret", "the-new-secret"
PAIR = [{"kind": "header", "name": "A", "secret": OLD}, {"kind": "header", "name": "B", "secret": NEW}]
CLIENT = {"kind": "oauth2", "grant": "client_credentials", "client_id": "c", "token_url": f"{URL}/token"}


def shown(gateway, name):
    return gateway.admin.get(f"/routes/{name}").json()


def put(gateway, name, route):
    return gateway.admin.put(f"/routes/{name}", json=route)


def sent(bridge, upstream, names=("a", "b", "c", "authorization")):
    assert not bridge.call().is_error
    return {name: value for name, value in upstream.last.headers.items() if name in names}


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda a, b: [b | {"name": "A"}], {"a": NEW}),
        (lambda a, b: [a | {"name": "B"}, b | {"name": "A"}], {"a": NEW, "b": OLD}),
        (lambda a, b: [b, a], {"a": OLD, "b": NEW}),
        (lambda a, b: [{"kind": "header", "name": name} for name in "BA"], {"a": OLD, "b": NEW}),
        (lambda a, b: [{"id": b["id"], "kind": "bearer"}], {"authorization": f"Bearer {NEW}"}),
        (
            lambda a, b: [{"id": a["id"], "kind": "basic", "username": "u"}],
            {"authorization": f"Basic {b64encode(f'u:{OLD}'.encode()).decode()}"},
        ),
        (lambda a, b: [a | {"name": "C", "secret": "third"}, a], {"a": OLD, "c": "third"}),
        (
            lambda a, b: [{"kind": "header", "name": "A", "secret": "third"}, a | {"name": "C"}],
            {"a": "third", "c": OLD},
        ),
    ],
    ids=["rename", "swap", "reorder", "without ids", "to bearer", "to basic", "copy", "reused name"],
)
def test_a_secret_stays_with_its_credential(gateway, upstream, edit, expected):
    bridge = gateway.bridge(TOOL, upstream.url, credentials=PAIR)
    route = shown(gateway, bridge.route)
    edited = route | {"credentials": edit(*route["credentials"])}
    # A request may be repeated, and its answer sent back.
    for body in (edited, edited, None):
        put(gateway, bridge.route, body or shown(gateway, bridge.route)).raise_for_status()
        assert sent(bridge, upstream) == expected


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        (lambda a: {"base_url": "https://other.example.com", "credentials": [a | {"name": "C"}]}, "origin"),
        (lambda a: {"credentials": [CLIENT | {"id": a["id"]}]}, "'client_secret'"),
        (lambda a: {"credentials": [{"kind": "header", "name": "C"}]}, "its 'id'"),
        (lambda a: {"credentials": [a | {"id": "another"}]}, "Add this"),
        (lambda a: {"credentials": [a, a | {"name": "C"}]}, "Add this"),
    ],
)
def test_a_secret_goes_to_no_other_credential_or_address(gateway, edit, told):
    route = shown(gateway, name := gateway.put_route(URL, credentials=PAIR))
    [problem] = put(gateway, name, route | edit(route["credentials"][0])).json()["problems"]
    assert (problem["code"], told in problem["message"]) == ("missing-secret", True)


@pytest.mark.parametrize(
    ("credential", "field", "told"),
    [
        ({"kind": "bearer", "secret": f"\ufeff{OLD}"}, "secret", "U+FEFF"),
        ({"kind": "header", "name": "A", "secret": f"a\u200b{OLD}"}, "secret", "U+200B"),
        ({"kind": "cookie", "name": "a", "secret": f"{OLD}\u00a0"}, "secret", "U+00A0"),
        ({"kind": "query", "name": "a", "secret": f"{OLD} "}, "secret", "a space"),
        ({"kind": "body", "name": "a", "secret": f"{OLD}\n"}, "secret", "a line break"),
        ({"kind": "basic", "username": "u", "secret": f"{OLD}\r"}, "secret", "a line break"),
        ({"kind": "basic", "username": f"\u00ad{OLD}", "secret": ""}, "username", "U+00AD"),
        (CLIENT | {"client_secret": f"{OLD}\u2060"}, "client_secret", "U+2060"),
    ],
)
def test_a_secret_with_a_character_that_nobody_sees_is_refused(gateway, credential, field, told):
    refused = put(gateway, unique("route"), {"base_url": URL, "credentials": [credential]})
    [problem] = refused.json()["problems"]
    assert (problem["pointer"], told in problem["message"]) == (f"/credentials/0/{field}", True)
    assert OLD not in refused.text


def test_a_password_may_hold_any_letters_and_a_field_several_lines(gateway, upstream):
    password, lines = "pä ß 密 ", "one\r\ntwo\n3"
    credentials = [
        {"kind": "basic", "username": "", "secret": password},
        {"kind": "body", "name": "k", "secret": lines},
    ]
    headers = sent(gateway.bridge(TOOL, upstream.url, credentials=credentials), upstream)
    assert headers == {"authorization": f"Basic {b64encode(f':{password}'.encode()).decode()}"}
    assert upstream.last.json == {"k": lines}


def test_the_config_files_secrets_follow_the_same_rule(tmp_path):
    (tmp_path / "marked").write_text(f"{OLD}\r\n", encoding="utf-8-sig")
    (tmp_path / "pasted").write_text(f"{OLD}\u200b\n", encoding="utf-8")
    sources = {"marked": 'file = "marked"', "pasted": 'file = "pasted"', "variable": 'env = "KEY"'}
    (config := tmp_path / "routes.toml").write_text(
        "".join(
            f'[routes.{name}]\nbase_url = "{URL}"\n'
            f'credentials = [{{ kind = "bearer", secret = {{ {source} }} }}]\n'
            for name, source in sources.items()
        )
    )
    done = run_command("check", config, env={"KEY": f"\ufeff{OLD}"})
    said = done.stdout + done.stderr
    assert [word in said for word in ("U+200B", "U+FEFF", "/routes/marked", OLD)] == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(
            (name, OLD)
            for name in (
                "X-Figma-Token",
                "Circle-Token",
                "X-Api-Key",
                "X-Api-Key-2",
                "DD-APPLICATION-KEY",
                "X-Hasura-Admin-Secret",
                "X-Metabase-Session",
                "Authorization",
            )
        ),
        ("X-Team", "ghp_" + "a1" * 18),
        ("X-Team", "Token 0123456789abcdef"),
        ("X-Honeycomb-Team", "aB3dE5gH7jK9mN1pQ3sT5v"),
    ],
)
def test_a_header_that_looks_like_a_credential_is_one(gateway, upstream, name, value):
    bridge = gateway.bridge(TOOL, upstream.url, headers={name: value, "X-Plain": "blue"})
    route = shown(gateway, bridge.route)
    assert (route["headers"], route["credentials"][0]["name"]) == ({"X-Plain": "blue"}, name)
    put(gateway, bridge.route, route).raise_for_status()
    upstream.answer(json.dumps([value]))
    assert bridge.call().text == '["[redacted]"]'
    assert upstream.last.headers[name.lower()] == value
    trial = gateway.admin.post(f"/bridges/{bridge.slug}/tools/t/call?dry_run=true", json={})
    assert "blue" in trial.text
    assert value not in trial.text + json.dumps(route) + gateway.log


def test_other_headers_stay_as_they_are(gateway):
    headers = {
        "Idempotency-Key": "aB3dE5gH7jK9mN1pQ3sT5v",
        "X-Tenant-Id": "3f2b8c1e-7a4d-4e9b-8c2f-1d5e6a7b8c9d",
        "X-GitHub-Api-Version": "2022-11-28",
        "Stripe-Account": "acct_aB3dE5gH7jK9mN1pQ3sT5v",
        "X-Auth-Email": "ada@example.com",
        "X-Token-Type": "personal",
        "X-Skip-Auth": "false",
        "X-Plan": "Basic subscription",
        "Accept": "application/vnd.github+json",
    }
    route = shown(gateway, gateway.put_route(URL, headers=headers))
    assert (route["headers"], route["credentials"]) == (headers, [])


def test_such_a_header_given_again_replaces_only_its_own_secret(gateway, upstream):
    bridge = gateway.bridge(TOOL, upstream.url, credentials=PAIR[:1], headers={"Circle-Token": OLD})
    gateway.put_route(upstream.url, bridge.route, headers={"circle-token": NEW})
    assert sent(bridge, upstream, ("a", "circle-token")) == {"a": OLD, "circle-token": NEW}
    assert gateway.command("routes", "set", bridge.route, "--header", "Circle-Token=third").returncode == 0
    assert sent(bridge, upstream, ("a", "circle-token")) == {"a": OLD, "circle-token": "third"}


def test_a_specs_url_holds_no_such_parameter(gateway, upstream):
    refused = gateway.admin.put("/specs/leaky", params={"url": f"{upstream.url}/spec?circle-token={OLD}"})
    assert ("holds a credential" in refused.text, upstream.requests) == (True, [])
