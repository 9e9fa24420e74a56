import pytest

from tests.support.gateway import one_tool


@pytest.fixture
def bridge(gateway, upstream):
    """Its tool `t` sends GET /one."""
    return gateway.bridge(one_tool({"method": "GET", "path": "/one"}), upstream.url)
