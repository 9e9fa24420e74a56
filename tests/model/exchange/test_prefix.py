import pytest

from ravensport.model.exchange.prefix import prefix_advice


@pytest.mark.parametrize(
    ("own", "prefixes", "path", "right"),
    [
        ("", ("/api/v1",), "", "/api/v1"),
        ("/api", ("/api/v1",), "", "/api/v1"),
        ("/git", ("/api/v1",), "", "/git/api/v1"),
        ("/v1", ("",), "/v1/customers", ""),
        ("/git/api/v1", ("/api/v1",), "", None),
        ("/v1.43", ("/v1.56",), "", None),
        ("", ("/v1", ""), "", None),
        ("/api", ("/api",), "/api/keys", None),
        ("", (), "/pets", None),
    ],
)
def test_advice_gives_the_right_url(own, prefixes, path, right):
    advice = prefix_advice(f"https://a.test{own}", prefixes, path)
    assert advice == "" if right is None else advice.endswith(f"should be https://a.test{right}.")
