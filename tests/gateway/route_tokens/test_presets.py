"""What Google, GitHub and Microsoft document, played by a stand-in. Nothing here reaches them."""

import base64
from dataclasses import astuple

import pytest

from ravensport.model.routes.credentials import OAuth2
from tests.support.gateway import eventually
from tests.support.oauth import (
    CLIENT_SECRET,
    GET,
    come_back,
    connection_of,
    disconnect,
    oauth_error,
    query_of,
    signed_in,
    start_sign_in,
)
from tests.support.upstream import http_answer


def endpoints(**fields):
    return astuple(OAuth2(kind="oauth2", grant="device_code", client_id="a/b", **fields).endpoints_over(None))


def test_the_documented_addresses():
    assert endpoints(provider="google") == (
        "https://oauth2.googleapis.com/token",
        "https://accounts.google.com/o/oauth2/v2/auth",
        "https://oauth2.googleapis.com/device/code",
        "https://oauth2.googleapis.com/revoke",
        "body",
    )
    assert endpoints(provider="github") == (
        "https://github.com/login/oauth/access_token",
        "https://github.com/login/oauth/authorize",
        "https://github.com/login/device/code",
        "https://api.github.com/applications/a%2Fb/token",
        "body",
    )
    for tenant in (None, "contoso.example"):
        base = f"https://login.microsoftonline.com/{tenant or 'common'}/oauth2/v2.0"
        expected = (f"{base}/token", f"{base}/authorize", f"{base}/devicecode", None, "body")
        assert endpoints(provider="microsoft", tenant=tenant) == expected


@pytest.mark.parametrize("name", ["google", "github", "microsoft"])
def test_an_instance_of_ones_own_shares_no_address_with_the_public_one(name):
    own = "https://git.example.com/token"
    assert endpoints(provider=name, token_url=own) == (own, None, None, None, "body")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"provider": "google"}, {"scope": "a", "access_type": "offline", "prompt": "consent"}),
        ({"provider": "google", "params": {"prompt": ""}}, {"scope": "a", "access_type": "offline"}),
        ({"provider": "github"}, {"scope": "a"}),
        ({"provider": "microsoft"}, {"scope": "a offline_access"}),
    ],
)
def test_a_sign_in_asks_for_offline_access_and_the_secret_goes_in_the_body(
    gateway, upstream, provider, fields, expected
):
    credential = provider.credential("authorization_code", scopes=["a"], **fields)
    bridge = gateway.bridge(GET, upstream.url, credentials=[credential])
    sign_in = start_sign_in(bridge)
    asked = query_of(sign_in["url"])
    assert {name: asked[name] for name in ("scope", "access_type", "prompt") if name in asked} == expected
    assert asked["code_challenge_method"] == "S256"
    assert come_back(bridge, sign_in).status_code == 200
    assert provider.forms()[0]["client_secret"] == CLIENT_SECRET
    assert provider.server.last.headers["accept"] == "application/json"


@pytest.mark.parametrize(("name", "status"), [("google", 428), ("github", 200), ("microsoft", 400)])
def test_each_device_flow(gateway, upstream, provider, name, status):
    address = (
        {"verification_uri": None, "verification_url": f"{provider.url}/enter"} if name == "google" else {}
    )
    provider.script = [provider.device(**address), oauth_error("authorization_pending", status)]
    bridge = gateway.bridge(
        GET, upstream.url, credentials=[provider.credential("device_code", provider=name)]
    )
    assert start_sign_in(bridge)["url"] == f"{provider.url}/enter"
    eventually(lambda: connection_of(bridge)["state"] == "connected")
    assert provider.forms("/device")[0].get("scope") == ("offline_access" if name == "microsoft" else None)


@pytest.mark.parametrize(
    ("name", "code", "status"),
    [
        ("google", "invalid_grant", 400),
        ("github", "bad_refresh_token", 200),
        ("microsoft", "interaction_required", 400),
    ],
)
def test_each_way_to_say_that_a_grant_is_dead(gateway, upstream, provider, name, code, status):
    credential = provider.credential("authorization_code", provider=name)
    bridge = signed_in(gateway, provider, upstream.url, credential=credential, expired=True)
    provider.script = [oauth_error(code, status)]
    assert f"{code}. An operator must reconnect" in bridge.call().text


def test_googles_time_limited_access_shows_as_expiring(gateway, upstream, provider):
    provider.members |= {"refresh_token_expires_in": 86_400}
    credential = provider.credential("authorization_code", provider="google")
    bridge = signed_in(gateway, provider, upstream.url, credential=credential, expired=True)
    provider.members = {"expires_in": 3600, "refresh_token": None}
    assert not bridge.call().is_error
    connection = connection_of(bridge)
    assert (connection["state"], "cannot be renewed past" in connection["reason"]) == ("expiring", True)


def test_google_refusing_the_access_token_of_a_revoked_grant_is_no_failure(gateway, upstream, provider):
    bridge = signed_in(
        gateway,
        provider,
        upstream.url,
        credential=provider.credential("authorization_code", provider="google"),
    )
    provider.script = [{}, oauth_error("invalid_token")]
    assert disconnect(bridge)["revoked"]
    assert provider.forms("/revoke")[0]["token"] == "refresh-token-1"


@pytest.fixture
def at_github(gateway, upstream, provider):
    form = {"Content-Type": "application/x-www-form-urlencoded; charset=utf-8"}
    provider.script = [
        http_answer("access_token=lasts-for-ever&scope=repo%2Cgist&token_type=bearer", 200, form)
    ]
    return signed_in(
        gateway,
        provider,
        upstream.url,
        credential=provider.credential("authorization_code", provider="github"),
    )


def test_githubs_error_under_status_200_fails_a_sign_in(at_github, provider):
    provider.script = [oauth_error("bad_verification_code", 200)]
    assert "bad_verification_code" in come_back(at_github, start_sign_in(at_github)).text


def test_a_token_that_never_expires_needs_a_sign_in_only_while_the_api_rejects_it(
    at_github, upstream, provider
):
    assert (connection_of(at_github)["state"], connection_of(at_github)["expires_at"]) == ("connected", None)
    upstream.answer(status=401)
    assert "no longer accepts its token. An operator must reconnect" in at_github.call().text
    assert connection_of(at_github)["state"] == "needs_sign_in"
    upstream.answer()
    assert not at_github.call().is_error
    assert connection_of(at_github)["state"] == "connected"
    assert len(provider.forms()) == 1


def test_github_revokes_by_delete(at_github, provider):
    provider.script = [http_answer("", 204)]
    assert disconnect(at_github)["revoked"]
    sent, pair = provider.server.last, base64.b64encode(f"the-client:{CLIENT_SECRET}".encode()).decode()
    assert (sent.method, sent.json) == ("DELETE", {"access_token": "lasts-for-ever"})
    assert sent.headers["authorization"] == f"Basic {pair}"


def test_microsofts_client_credentials_ask_for_no_offline_access(gateway, upstream, provider):
    credential = provider.credential(provider="microsoft", scopes=["api://tasks/.default"])
    assert not gateway.bridge(GET, upstream.url, credentials=[credential]).call().is_error
    assert provider.forms()[0]["scope"] == "api://tasks/.default"
