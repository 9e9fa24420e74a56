import pytest

from tests.support.mcp_client import ERAS


@pytest.fixture(params=ERAS)
def era(request):
    return request.param
