import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ravensport.model.exchange.redaction import Redactor, Secret


def in_json(text, **options):
    return json.dumps(text, **options)[1:-1]


SPELLINGS = {
    "as is": str,
    "URL": lambda text: quote(text, safe=""),
    "URL keeping slashes": quote,
    "form": quote_plus,
    "URL twice": lambda text: quote_plus(quote_plus(text)),
    "every byte, in lower case": lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    "JSON": in_json,
    "JSON in UTF-8": lambda text: in_json(text, ensure_ascii=False),
    "JSON as PHP writes it": lambda text: in_json(text).replace("/", "\\/"),
    "JSON as .NET writes it": lambda text: in_json(text).replace("+", "\\u002B").replace("&", "\\u0026"),
    "JSON twice": lambda text: in_json(in_json(text)),
    "JSON in a URL": lambda text: quote(in_json(text), safe=""),
    "HTML": html.escape,
    "HTML in JSON": lambda text: in_json(html.escape(text)),
}
SECRET = "k3y/+= &\"<é😀\\%'end"
secrets = st.text("abXY019-_.~/+=&%\"'<> \\:\né😀", min_size=8, max_size=24)


def redact(text, secret=SECRET, label=None, cut=None):
    return Redactor([Secret(secret, label)]).redact(text, cut)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_is_redacted_wherever_the_cut_falls(spelling):
    spelled = SPELLINGS[spelling](SECRET)
    text = f"({spelled}) ({spelled})"
    assert redact(text) == "([redacted]) ([redacted])"
    assert redact(text, cut=1) == "("
    assert {redact(text, cut=1 + inside) for inside in range(1, len(spelled) + 1)} == {"([redacted]"}


@settings(max_examples=30, deadline=None)
@given(secrets, st.sampled_from(list(SPELLINGS)), st.floats(0, 1))
def test_no_part_of_any_secret_is_left(secret, spelling, share):
    spelled = SPELLINGS[spelling](secret)
    redactor = Redactor([Secret(secret)])
    assert redactor.redact(f"({spelled})") == "([redacted])"
    cut = 2 + int(share * (len(spelled) - 1))
    assert redactor.redact(f"({spelled})"[: cut + redactor.margin], cut) == "([redacted]"


@given(st.text())
def test_text_without_the_secret_is_unchanged(text):
    assert redact(text, "zq81-never-drawn") == text


@pytest.mark.parametrize(
    ("label", "composed"),
    [
        ("Bearer", "Bearer {}"),
        ("Bearer", "bearer%20{}"),
        ("key", "?key={}&a=1"),
        ("key", "%3Fkey%3D{}"),
        ("key", '{{"key": ["{}"]}}'),
        ("key", '{{\\"key\\": \\"{}\\"}}'),
        ("key", "&quot;key&quot;: &quot;{}&quot;"),
        ("key", 'name=\\"key\\"\\r\\n\\r\\n{}'),
        ("X-Api-Key", "HTTP_X_API_KEY={}"),
        ("auth[key]", "auth%5Bkey%5D={}"),
    ],
)
def test_a_short_secret_is_redacted_only_in_its_composed_form(label, composed):
    text = f"a test of {composed.format('test')}"
    assert redact(text, "test", label) == f"a test of {composed.format('[redacted]')}"


@pytest.mark.parametrize(
    ("secret", "expected"), [("", "12345678"), ("1234567", "12345678"), ("12345678", "[redacted]")]
)
def test_eight_characters_are_enough_to_stand_alone(secret, expected):
    assert redact("12345678", secret, "key") == expected


def test_overlapping_secrets_leave_nothing_of_either():
    redactor = Redactor([Secret("aaaa-bbbb"), Secret("bbbb-cccc"), Secret("aaaa-bbb")])
    assert redactor.redact("(aaaa-bbbb-cccc)") == "([redacted])"


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("secret", [SECRET * 4, "a" * 300, "a-" * 4096], ids=["mixed", "uniform", "longest"])
def test_a_long_secret_is_redacted_whole(spelling, secret):
    spelled = SPELLINGS[spelling](secret)
    assert redact(f"({spelled}) ({spelled})", secret) == "([redacted]) ([redacted])"


def test_a_token_that_only_starts_like_the_secret_stays():
    ours, other = (f"{'header' * 10}.{'claims' * 10}.{signature * 10}" for signature in ("ours", "other"))
    assert redact(json.dumps([other, 1, ours, other]), ours) == json.dumps([other, 1, "[redacted]", other])
