"""Which credential a call takes, where it goes, and that it never comes back."""

import base64
import json

import pytest

from tests.support.upstream import http_answer

PERMANENT = "permanent/key+1"
BASIC = base64.b64encode(b"ada:pass:word").decode()


def carried(api):
    """Whatever in the last request can hold a credential."""
    sent = [api.last.headers.get(name) for name in ("authorization", "x-api-key", "cookie")]
    return [value for value in (*sent, api.last.target.partition("?")[2]) if value]


@pytest.mark.parametrize(
    ("key", "value", "sent"),
    [
        ("bearer", "t0ken", "Bearer t0ken"),
        ("bearer", "Bearer t0ken", "Bearer t0ken"),
        ("oauth", "t0ken", "Bearer t0ken"),
        ("oidc", "t0ken", "Bearer t0ken"),
        ("basic", "ada:pass:word", f"Basic {BASIC}"),
        ("basic", BASIC, f"Basic {BASIC}"),
        ("x-api-key", "t0ken", "t0ken"),
        ("sig", "a&b", "sig=a%26b"),
        ("jar", "t0ken", "jar=t0ken"),
    ],
)
def test_a_value_goes_where_its_scheme_says(shop, api, key, value, sent):
    shop.text("api_get", endpoint="getMe", credentials={key: value}, **{"as": key})
    assert carried(api) == [sent]


def test_the_call_wins_over_the_session_and_that_over_the_permanent_one(shop, api):
    def used(**arguments):
        return shop.json("api_get", endpoint="getMe", **arguments)["auth"], *carried(api)

    status = shop.json("api_credentials", set={"X-Api-Key": "kept"})
    assert status["schemes"]["ApiKeyAuth"]["credential"] == "session"
    assert used(credentials={"ApiKeyAuth": "once"}) == ("ApiKeyAuth (call)", "once")
    assert used() == ("ApiKeyAuth (session)", "kept")
    shop.text("api_credentials", clear=["x-api-key"])
    assert used() == (f"ApiKeyAuth ({shop.permanent_source})", PERMANENT)
    assert used(**{"as": "anonymous"}) == ("anonymous",)


def test_the_first_complete_alternative_is_taken_whatever_its_source(shop, api):
    shop.text("api_credentials", set={"bearer": "kept"})
    answer = shop.json("api_get", endpoint="getMe", credentials={"ApiKeyAuth": "once"})
    assert carried(api) == ["Bearer kept"]
    assert "was not used" in answer["note"]["auth"]
    shop.text("api_request", endpoint="openVault", credentials={"inQuery": "once"})
    assert carried(api) == [PERMANENT, "sig=once"]


def test_an_operation_without_security_takes_only_what_its_call_supplies(shop, api):
    shop.text("api_credentials", set={"bearer": "kept"})
    shop.text("api_get", endpoint="listPets")
    assert carried(api) == []
    shop.text("api_get", endpoint="listPets", credentials={"oauth": "once"})
    assert carried(api) == ["Bearer once"]


@pytest.mark.parametrize("credentials", [{}, {"bearer": "of another scheme"}])
def test_a_write_without_its_credential_names_every_way_to_supply_it(shop, api, credentials):
    refusal = shop.refusal("api_request", endpoint="openVault", credentials=credentials)
    permanent = "route" if shop.permanent_source == "route" else "OPENAPI_AUTH_INQUERY"
    assert all(
        way in refusal for way in ("ApiKeyAuth + inQuery", "`credentials`", "api_credentials", permanent)
    )
    assert not api.requests


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ({"as": "basic"}, "no credential"),
        ({"as": "baerer"}, "'bearer'"),
        ({"credentials": {"X-Other": "private-value"}}, "ApiKeyAuth"),
        ({"credentials": {"basic": "private-value"}}, "user:password"),
        ({"credentials": {"bearer": "private-value\r\nA: b"}}, "line break"),
        ({"credentials": {"jar": "private-value; admin=1"}}, "cookie"),
        ({"credentials": {"bearer": " "}}, "empty"),
        ({"credentials": {"bearer": "private-value" * 700}}, "8,192"),
    ],
)
def test_a_bad_credential_is_refused_and_not_repeated(shop, api, arguments, hint):
    refusals = [shop.refusal("api_get", endpoint="getMe", **arguments)]
    if "credentials" in arguments:
        refusals.append(shop.refusal("api_credentials", set=arguments["credentials"]))
    assert all(hint in refusal and "private-value" not in refusal for refusal in refusals)
    assert not api.requests


def test_a_401_asks_for_a_fresh_value(shop, api):
    api.answer(status=401)
    answer = json.loads(shop.refusal("api_get", endpoint="getMe", credentials={"bearer": "stale"}))
    assert "fresh value" in answer["note"]["auth"]


@pytest.mark.parametrize("status", [201, 500])
def test_no_value_comes_back(shop, api, status):
    secrets = [PERMANENT, "kept-private-value", "call-private-value"]

    def echo(received, connection):
        body = {"id": " ".join(secrets), "target": received.target, **dict.fromkeys(secrets, (1, 2))}
        connection.sendall(http_answer(json.dumps(body), status, {"Location": secrets[2]}))

    api.behave(echo)
    call = {"credentials": {"inQuery": secrets[2]}, "reason": " ".join(secrets), "max_items": 1}
    shown = [
        shop.text("api_credentials", set={"bearer": secrets[1]}),
        shop.call("api_request", endpoint="openVault", **call).text,
        shop.call("api_request", endpoint="openVault", fields=["absent"], **call).text,
        shop.text("api_call_log"),
        shop.text("api_spec_info"),
        shop.text("api_endpoint", endpoint="getMe"),
        getattr(shop.server, "gateway", shop.server).log,
    ]
    assert "[redacted]" in shown[1]
    assert not [secret for secret in secrets if secret in "".join(shown)]
