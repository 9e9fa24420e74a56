import json

import pytest

from tests.support.exploring import SHOP, bridge_explorer, stdio_explorer
from tests.support.upstream import running_upstream

DANGER = {
    "operations": {
        "post /ORDERS": "it spends money",
        "WIPEjobs": "it wipes the queue",
        "PUT /zones/live/hosts/{name}": "that zone is live",
        "GET /pets/all": "it locks the table",
    },
    "pathPatterns": ["cLoSe"],
}
RECIPE = "---\ndescription: Adopt a pet\n---\nCall listPets first.\n"


@pytest.fixture(scope="session")
def shop_spec(gateway):
    assert gateway.admin.put("/specs/shop", content=SHOP.read_bytes()).is_success
    return "shop"


@pytest.fixture(scope="session")
def lasting_upstream():
    with running_upstream() as running:
        yield running


@pytest.fixture(scope="session", params=["gateway", "stdio"])
def lasting_shop(request, lasting_upstream, tmp_path_factory):
    base_url, secret = f"{lasting_upstream.url}/v1", "permanent/key+1"
    if request.param == "gateway":
        spec = request.getfixturevalue("shop_spec")
        yield bridge_explorer(
            request.getfixturevalue("gateway"),
            base_url,
            {"spec": spec, "allowWrite": True, "clientCredentials": True, "danger": DANGER},
            {"skills": [{"name": "adopt", "description": "Adopt a pet", "content": RECIPE}]},
            credentials=[{"kind": "header", "name": "X-Api-Key", "secret": secret, "scheme": "ApiKeyAuth"}],
        )
        return
    folder = tmp_path_factory.mktemp("shop")
    (folder / "danger.json").write_text(json.dumps(DANGER))
    (folder / "adopt.md").write_text(RECIPE)
    files = {"DANGER_FILE": folder / "danger.json", "RECIPES_DIR": folder}
    with stdio_explorer(BASE_URL=base_url, AUTH_APIKEYAUTH=secret, ALLOW_WRITE="1", **files) as explorer:
        yield explorer


@pytest.fixture
def shop(lasting_shop):
    """All ten tools over shop.json, once on each transport, with a permanent credential for ApiKeyAuth."""
    lasting_shop.text("api_credentials", clear=["*"])
    return lasting_shop


@pytest.fixture
def api(lasting_upstream):
    """The upstream that `shop` calls."""
    lasting_upstream.requests.clear()
    lasting_upstream.answer()
    return lasting_upstream
