"""The route form as the table that the registry takes."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ravensport.model.problems import Problem, Refused
from ravensport.model.routes.credentials import OAuth2
from ravensport.model.routes.model import Route
from ravensport.server.console.forms import SubmittedForm


@dataclass(frozen=True)
class Kind:
    title: str
    fields: tuple[str, ...]


KINDS = {
    "bearer": Kind("Bearer token", ("secret", "scheme")),
    "header": Kind("Header", ("name", "prefix", "secret", "scheme")),
    "basic": Kind("User name and password", ("username", "secret", "scheme")),
    "query": Kind("Query parameter", ("name", "secret", "scheme")),
    "cookie": Kind("Cookie", ("name", "secret", "scheme")),
    "body": Kind("Body field", ("name", "secret", "scheme")),
    "oauth2": Kind("OAuth 2", tuple(field for field in OAuth2.model_fields if field not in ("id", "kind"))),
    "google_service_account": Kind("Google service account", ("key_file", "scopes", "subject", "scheme")),
}

# A space at the end of these can matter, and the route's rules say where it is a slip.
_VERBATIM = ("prefix", "username", "secret")


def kinds_with(field: str) -> list[str]:
    return [name for name, kind in KINDS.items() if field in kind.fields]


def as_typed(credential: dict[str, Any]) -> dict[str, str]:
    """A stored credential as the text of the form's fields."""
    texts = credential | {
        "scopes": " ".join(credential.get("scopes", ())),
        "params": "\n".join(map("=".join, credential.get("params", {}).items())),
    }
    return {field: text for field, text in texts.items() if text}


def read_route(form: SubmittedForm, stored: Route | None) -> dict[str, Any]:
    before = stored.shown() if stored else {}
    rows = (found[1] for name in form.fields if (found := re.fullmatch(r"(credential\.\d+\.)kind", name)))
    credentials = (_credential(form, row, before.get("credentials", [])) for row in rows)
    # Over what is stored, so that a field that the form lacks is kept.
    return before | {
        "base_url": form["base_url"],
        "timeout_s": _seconds(form["timeout_s"]),
        "credentials": list(credentials),
        "headers": dict(_pairs(form["headers"], ":", "headers", "the headers as Name: value")),
        "allow_http": bool(form["allow_http"]),
        "ca_pem": form["ca_pem"] or None,
    }


def _credential(form: SubmittedForm, row: str, stored: list[dict[str, Any]]) -> dict[str, Any]:
    kind = form[f"{row}kind"]
    before = next((found for found in stored if found["id"] == form[f"{row}id"]), {})
    typed = {
        field: form.verbatim(row + field) if field in _VERBATIM else form[row + field]
        for field in (KINDS[kind].fields if kind in KINDS else ())
    }
    blanks = dict.fromkeys(_emptied(form, row, before), "")
    if {"username", "secret"} <= blanks.keys() and not (typed["username"] or typed["secret"]):
        raise _refusal("credentials", "Give the credential a user name or a password, or remove it.")
    if kind == "google_service_account":
        typed["secret"] = typed.pop("key_file")
    if kind == "oauth2":
        # The form hides these, with whatever they held.
        typed["issuer"] = "" if typed["provider"] else typed["issuer"]
        typed["tenant"] = typed["tenant"] if typed["provider"] == "microsoft" else ""
    # Text cannot spell every value, and a route whose settings change at all must sign in again.
    untouched = {
        field: before[field]
        for field, text in as_typed(before).items()
        if typed.get(field) == text.strip() and field not in _VERBATIM
    }
    changed = {field: _value(field, text) for field, text in typed.items() if text and field not in untouched}
    return {"id": before.get("id"), "kind": kind, **blanks, **untouched, **changed}


def _emptied(form: SubmittedForm, row: str, before: dict[str, Any]) -> list[str]:
    """The row's secrets for which an empty field means empty. The others keep what the row has stored."""
    kind = form[f"{row}kind"]
    if kind == "oauth2":
        return ["client_secret"] if not before or form[f"{row}is_public"] else []
    if kind != "basic":
        return [] if before else ["secret"]
    has_name = before.get("kind") == "basic" and not form[f"{row}no_username"]
    has_password = before and not form[f"{row}no_password"]
    return [field for field, has in (("username", has_name), ("secret", has_password)) if not has]


def _value(field: str, text: str) -> Any:
    if field == "params":
        return dict(_pairs(text, "=", "credentials", "the extra parameters as name=value"))
    return text.split() if field == "scopes" else text


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(seconds := float(text or Route.model_fields["timeout_s"].default)):
            return seconds
    raise _refusal("timeout_s", "Write the timeout as a number of seconds.")


def _pairs(text: str, separator: str, field: str, shape: str) -> Iterator[tuple[str, str]]:
    seen = set()
    for number, line in enumerate(text.split("\n"), 1):
        name, found, value = (part.strip() for part in line.partition(separator))
        if line.strip() and (not (name and found) or name in seen):
            raise _refusal(field, f"Write line {number} of {shape}, each name once.")
        if found:
            seen.add(name)
            yield name, value


def _refusal(field: str, message: str) -> Refused:
    return Refused([Problem("error", "bad-value", f"/{field}", None, message)])
