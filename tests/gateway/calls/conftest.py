import pytest

from tests.support.access import notes_bridge, signed_in


@pytest.fixture
def bridge(gateway, upstream):
    return notes_bridge(gateway, upstream)


@pytest.fixture
def guarded(gateway, upstream):
    """Every write of its needs approval."""
    return notes_bridge(gateway, upstream, approval="write")


@pytest.fixture(scope="session")
def operator(gateway):
    with signed_in(gateway) as signed:
        yield signed
