from unittest.mock import ANY

import pytest
import trustme

from tests.support.gateway import one_tool, unique

SECRET = "hunter2-very-private"
URL = "https://api.example.com/v2"
BEARER = {"kind": "bearer", "secret": SECRET}
TOOL = one_tool({"method": "POST", "path": "/one"})


def put(gateway, name, **route):
    return gateway.admin.put(f"/routes/{name}", json=route)


def test_a_route_is_created_shown_replaced_and_deleted(gateway):
    name = unique("route")
    created = put(gateway, name, base_url=URL, credentials=[BEARER], headers={"X-Team": "blue"})
    assert created.status_code == 201
    assert created.json() == {
        "name": name,
        "base_url": URL,
        "timeout_s": 50,
        "credentials": [{"id": ANY, "kind": "bearer"}],
        "headers": {"X-Team": "blue"},
        "allow_http": False,
        "ca_pem": None,
        "owner": "api",
        "fault": None,
        "connection": None,
        "max_concurrency": 256,
        "max_queue": 1024,
        "propagate_trace": False,
    }
    assert gateway.admin.get(f"/routes/{name}").json() == created.json()
    assert created.json() in gateway.admin.get("/routes").json()["routes"]
    replaced = put(gateway, name, base_url=URL, timeout_s=2.5)
    assert (replaced.status_code, replaced.json()["timeout_s"], replaced.json()["headers"]) == (200, 2.5, {})
    assert gateway.admin.delete(f"/routes/{name}").status_code == 204
    assert gateway.admin.get(f"/routes/{name}").status_code == 404
    assert gateway.admin.delete(f"/routes/{name}").status_code == 404


def test_no_secret_is_shown_and_what_is_shown_can_be_sent_back(gateway, upstream):
    credentials = [{"kind": "basic", "username": f"{SECRET}-user", "secret": SECRET}]
    credentials += [
        {"kind": kind, "name": "k", "secret": SECRET} for kind in ("header", "query", "cookie", "body")
    ]
    bridge = gateway.bridge(TOOL, upstream.url, credentials=credentials)
    shown = gateway.admin.get(f"/routes/{bridge.route}")
    resent = put(
        gateway, bridge.route, **{key: value for key, value in shown.json().items() if key != "name"}
    )
    assert SECRET not in shown.text + resent.text + gateway.admin.get("/routes").text + gateway.log
    assert gateway.admin.put(f"/routes/{bridge.route}", json=shown.json()).status_code == 200
    bridge.call()
    sent = upstream.last
    assert (sent.target, sent.json) == (f"/one?k={SECRET}", {"k": SECRET})
    assert (sent.headers["k"], sent.headers["cookie"]) == (SECRET, f"k={SECRET}")


@pytest.mark.parametrize(
    ("change", "sent"),
    [
        ({}, f"Bearer {SECRET}"),
        ({"credentials": [{"kind": "bearer"}]}, f"Bearer {SECRET}"),
        ({"credentials": [{"kind": "bearer", "secret": None, "scheme": "named"}]}, f"Bearer {SECRET}"),
        (
            {"credentials": [{"kind": "cookie", "name": "k", "secret": "x"}, {"kind": "bearer"}]},
            f"Bearer {SECRET}",
        ),
        ({"credentials": [{"kind": "bearer", "secret": "rotated"}]}, "Bearer rotated"),
        ({"credentials": []}, None),
    ],
)
def test_a_secret_that_is_left_out_is_kept(gateway, upstream, change, sent):
    bridge = gateway.bridge(TOOL, upstream.url, credentials=[BEARER])
    assert put(gateway, bridge.route, base_url=f"{upstream.url}/v3", **change).status_code == 200
    bridge.call()
    assert (upstream.last.target, upstream.last.headers.get("authorization")) == ("/v3/one", sent)


@pytest.mark.parametrize("change", [{}, {"credentials": [{"kind": "bearer"}]}])
@pytest.mark.parametrize(
    "moved", ["https://other.example.com/v2", "https://api.example.com:8443/v2", "http://api.example.com/v2"]
)
def test_a_secret_does_not_follow_its_route_to_another_origin(gateway, moved, change):
    name = gateway.put_route(URL, credentials=[BEARER])
    refused = put(gateway, name, base_url=moved, allow_http=True, **change)
    assert refused.status_code == 422
    assert "origin changed" in refused.json()["detail"]
    assert gateway.admin.get(f"/routes/{name}").json()["base_url"] == URL


def test_another_spelling_of_the_origin_keeps_the_secret(gateway):
    name = gateway.put_route(URL, credentials=[BEARER])
    assert put(gateway, name, base_url="HTTPS://API.example.com:443/").json()["fault"] is None


def test_a_new_alternative_does_not_get_the_secret_of_another_scheme(gateway):
    name = gateway.put_route(
        URL, credentials=[BEARER | {"scheme": "a"}, {"kind": "query", "name": "k", "secret": "x"}]
    )
    refused = put(
        gateway, name, base_url=URL, credentials=[{"kind": "bearer", "scheme": scheme} for scheme in "ab"]
    )
    assert [problem["pointer"] for problem in refused.json()["problems"]] == ["/credentials/1/secret"]


def credential(**fields):
    return {"credentials": [BEARER | fields]}


@pytest.mark.parametrize(
    ("fields", "pointer", "told"),
    [
        (credential(secret={"env": "PATH"}), "/credentials/0/secret", "Only routes.toml"),
        (credential(secret={"file": __file__}), "/credentials/0/secret", "Only routes.toml"),
        (credential(kind="basic", username={"env": "PATH"}), "/credentials/0/username", "Only routes.toml"),
        ({"ca_file": __file__}, "/ca_file", "Only routes.toml"),
        ({"ca_pem": SECRET}, "/ca_pem", "no certificate"),
        (credential(kind="oauth1"), "/credentials/0", "'bearer'"),
        (credential(kind=SECRET), "/credentials/0", "'bearer'"),
        (credential(secret=None), "/credentials/0/secret", "Add this credential's 'secret'"),
        (credential(secret=[SECRET]), "/credentials/0/secret", "string"),
        (credential(secret=""), "/credentials/0/secret", "empty"),
        (credential(secret=f"{SECRET}\r\nX-More: 1"), "/credentials/0/secret", "line break"),
        (credential(secret=f"Bearer {SECRET}"), "/credentials/0/secret", "token alone"),
        (credential(token=SECRET), "/credentials/0/token", "no field"),
        (credential(kind="header"), "/credentials/0/name", "Add the field"),
        (credential(kind="header", name="Host"), "/credentials/0/name", "sets 'Host' itself"),
        (credential(kind="header", name="X-Key\n"), "/credentials/0/name", "pattern"),
        (credential(kind="cookie", name="k", secret=f"{SECRET}; a=b"), "/credentials/0/secret", "cookie"),
        (credential(kind="basic", username=f"me:{SECRET}"), "/credentials/0/username", "colon"),
        ({"credentials": [BEARER, BEARER]}, "/credentials/1", "same slot"),
        ({"credentials": BEARER}, "/credentials", "list"),
        ({"credentials": [SECRET]}, "/credentials/0", "object"),
        ({"headers": {"Authorization": SECRET}, **credential()}, "/headers/Authorization", "already fills"),
        ({"headers": {"X-Token": SECRET, "x-token": SECRET}}, "/headers/x-token", "letter case"),
        ({"headers": {"X-Token": f"{SECRET}\n"}}, "/headers/X-Token", "line break"),
        ({"base_url": "http://api.example.com", "headers": {"X-Token": SECRET}}, "/base_url", "allow_http"),
        ({"headers": {"X-Team": "a", "x-team": "b"}}, "/headers/x-team", "letter case"),
        ({"headers": {"X-Team": "a\nb"}}, "/headers/X-Team", "line break"),
        ({"headers": {"X Team": "a"}}, "/headers/X Team", "header name"),
        ({"base_url": "http://api.example.com", **credential()}, "/base_url", "allow_http"),
        ({"base_url": f"https://me:{SECRET}@api.example.com"}, "/base_url", "basic"),
        ({"base_url": f"{URL}?key={SECRET}"}, "/base_url", "query"),
        ({"base_url": f"{URL}/../admin"}, "/base_url", "segment"),
        *(
            ({"base_url": url}, "/base_url", "full http or https URL")
            for url in (
                "",
                "api.example.com",
                "file:///x",
                "https://",
                "https://a:b",
                "https://[",
                "https://a:99999",
            )
        ),
        ({"timeout_s": 0}, "/timeout_s", "greater than 0"),
        ({"timeout_s": "5"}, "/timeout_s", "number"),
        ({"timeout_s": 10**400}, "/timeout_s", "timeout_s"),
        ({"timeout": 5}, "/timeout", "Did you mean 'timeout_s'"),
    ],
)
def test_a_bad_route_is_refused_without_repeating_its_secret(gateway, fields, pointer, told):
    name = unique("route")
    refused = put(gateway, name, **{"base_url": URL} | fields)
    assert refused.status_code == 422
    (problem,) = refused.json()["problems"]
    assert problem["pointer"] == pointer
    assert told in problem["message"]
    assert SECRET not in refused.text + gateway.log
    assert gateway.admin.get(f"/routes/{name}").status_code == 404


def test_only_the_certificates_of_a_bundle_are_kept(gateway):
    authority = trustme.CA()
    certificate = authority.cert_pem.bytes().decode()
    name = gateway.put_route(URL, ca_pem=authority.private_key_pem.bytes().decode() + certificate)
    assert gateway.admin.get(f"/routes/{name}").json()["ca_pem"] == certificate


def test_a_route_in_use_cannot_be_deleted(gateway, bridge):
    refused = gateway.admin.delete(f"/routes/{bridge.route}")
    assert refused.status_code == 409
    assert bridge.slug in refused.json()["detail"]
    assert not bridge.call().is_error


def test_a_credential_cannot_take_a_slot_that_a_manifest_fills(gateway):
    bridge = gateway.bridge(one_tool({"method": "GET", "path": "/", "query": {"view": "full"}}), URL)
    refused = put(gateway, bridge.route, base_url=URL, **credential(kind="query", name="view"))
    assert refused.status_code == 409
    assert gateway.admin.get(f"/routes/{bridge.route}").json()["credentials"] == []
