"""A spec is fetched from its URL as that was written."""

import asyncio

import pytest

from ravensport.model.routes.model import Route
from ravensport.upstream.download import download_spec
from ravensport.upstream.sender import Sender
from tests.support.upstream import http_answer


def download(address, route=None):
    async def run():
        sender = Sender()
        try:
            return await download_spec(sender.send, address, own=route and route.target)
        finally:
            await sender.aclose()

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("/spec?raw", "/spec?raw"),
        ("/spec?a=&b&&c=1=2#top", "/spec?a=&b&&c=1=2"),
        ("/a%40b%2Fc?sig=x%2Fy%3A%7e+z", "/a%40b%2Fc?sig=x%2Fy%3A%7e+z"),
        ("/é 1%?q=é 1%", "/%C3%A9%201%25?q=%C3%A9%201%25"),
        ("/v1/../spec", "/spec"),
        ("?raw", "/?raw"),
    ],
)
def test_the_target_is_sent_as_written(upstream, written, sent):
    download(upstream.url + written)
    assert upstream.last.target == sent


def test_so_is_the_target_of_a_redirect(upstream):
    answers = iter([http_answer(status=302, headers={"Location": "../b?raw&sig=x%2Fy"}), http_answer()])
    upstream.behave(lambda _, connection: connection.sendall(next(answers)))
    download(f"{upstream.url}/a/spec?first")
    assert upstream.last.target == "/b?raw&sig=x%2Fy"


@pytest.mark.parametrize(
    ("written", "sent"), [("", "?key=a%2Fb"), ("?raw", "?raw&key=a%2Fb"), ("?KEY=old&raw", "?raw&key=a%2Fb")]
)
def test_a_credential_joins_the_query(upstream, written, sent):
    route = Route(base_url=upstream.url, credentials=[{"kind": "query", "name": "key", "secret": "a/b"}])
    download(f"{upstream.url}/spec{written}", route)
    assert upstream.last.target == f"/spec{sent}"
