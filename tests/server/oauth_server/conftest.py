import pytest

from tests.support.access import OAuthClient, notes_bridge, signed_in


@pytest.fixture
def bridge(gateway, upstream):
    return notes_bridge(gateway, upstream, oauth=True)


@pytest.fixture
def client(bridge):
    return OAuthClient.registered(bridge)


@pytest.fixture(scope="session")
def operator(gateway):
    with signed_in(gateway) as signed:
        yield signed
