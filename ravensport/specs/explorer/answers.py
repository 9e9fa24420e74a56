"""An upstream's answer to `api_get` or `api_request`, as one compact JSON object."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ravensport.model.exchange.answer import MAX_BODY_BYTES, Answer
from ravensport.model.exchange.encoding import as_json
from ravensport.model.exchange.redaction import Redactor
from ravensport.model.exchange.request import Plan
from ravensport.model.problems import shorten
from ravensport.model.results.layout import ERROR_WITHIN, Shown, redirect_notes, why_missing
from ravensport.model.results.result import Media, Result

# A session's id is a credential.
_ID_NAME = re.compile(r"(?!(?i:.*session_?id))((?i:id|gid|sid|uuid|guid|number|slug)|.*(_id|Id|ID))")
_MAX_IDS = 20


@dataclass(frozen=True)
class Envelope:
    """The explorer's layout."""

    key: str
    auth: str
    auth_note: str | None
    has_credential: bool

    def __call__(self, plan: Plan, answer: Answer, shown: Shown) -> Result:
        refused = f"The API refused {self.auth}. It needs a fresh value: set it again, or tell the operator."
        notes = {
            "auth": refused if answer.status == 401 and self.has_credential else self.auth_note,
            "request": " ".join(plan.notes),
            "route": why_missing(plan, answer),
            "redirect": answer.is_redirect and " ".join(redirect_notes(plan)),
            "error": shown.is_error and not answer.is_error and ERROR_WITHIN,
            "narrowing": " ".join(shown.selection),
            "size": "\n".join(shown.size),
        }
        members = {
            "key": self.key,
            "status": answer.status,
            "auth": self.auth,
            "headers": shown.headers,
            "arrays": shown.lists,
            "result_id": shown.result_id,
            "note": {topic: note for topic, note in notes.items() if note},
        }
        text, body = as_json({name: value for name, value in members.items() if value}), shown.body
        if isinstance(body, Media):
            return Result(body, (text,))
        if body:
            text = f'{text[:-1]},"body":{body if shown.is_json else as_json(body)}}}'
        return Result(text, (answer.advice,) if answer.advice else (), shown.is_error)


def ids_in(answer: Answer, redactor: Redactor) -> dict[str, Any]:
    """What identifies the things that a write made, from the top levels of its answer."""
    try:
        # Parsing more would hold up other calls.
        text = answer.body[:MAX_BODY_BYTES].decode(answer.charset or "utf-8")
        level: list[tuple[str, Any]] = [("", json.loads(redactor.redact(text)))]
    except (ValueError, LookupError, RecursionError):
        level = []
    ids: dict[str, Any] = {}
    for _ in range(4):
        below = [
            (f"{path}.{name}".lstrip(".") if isinstance(name, str) else f"{path}[{name}]", name, item)
            for path, value in level[:200]
            for name, item in _members(value)
        ]
        ids = {path: item for path, name, item in below if _is_id(path, name, item)}
        # An object's own ids, and not those of the owner or project that it mentions.
        if ids:
            break
        level = [(path, item) for path, _, item in below]
    if location := answer.headers.get("location"):
        ids = {"location": shorten(redactor.redact(location), 500), **ids}
    return dict(list(ids.items())[:_MAX_IDS])


def _members(value: Any) -> Iterable[tuple[str | int, Any]]:
    if isinstance(value, list):
        return enumerate(value[:_MAX_IDS])
    return value.items() if isinstance(value, dict) else ()


def _is_id(path: str, name: str | int, value: Any) -> bool:
    if type(value) not in (int, str) or not _ID_NAME.fullmatch(str(name)):
        return False
    shown = f"{path}{value}"
    return len(shown) <= 200 and shown.isprintable()
