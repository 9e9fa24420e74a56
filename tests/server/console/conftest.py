import pytest

from tests.server.console.client import signed_in


@pytest.fixture
def console(gateway):
    with signed_in(gateway) as signed:
        yield signed
