"""An upstream's answer to `api_get` or `api_request`, as one compact JSON object."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ravensport.model.exchange.answer import Answer
from ravensport.model.exchange.content import Content, Image, read_content
from ravensport.model.exchange.encoding import as_json
from ravensport.model.exchange.narrowing import Narrowing
from ravensport.model.exchange.redaction import Redactor
from ravensport.model.exchange.request import Plan
from ravensport.model.exchange.results import Result, noted_headers, redirect_notes
from ravensport.model.problems import shorten
from ravensport.specs.explorer.auth import Chosen

# A session's id is a credential.
_ID_NAME = re.compile(r"(?!(?i:.*session_?id))((?i:id|gid|sid|uuid|guid|number|slug)|.*(_id|Id|ID))")
_MAX_IDS = 20
_FITTING_TRIES = 3


def render_answer(key: str, chosen: Chosen, max_chars: int, plan: Plan, answer: Answer) -> Result:
    redactor = answer.redactor
    room = max_chars
    for _ in range(_FITTING_TRIES):
        content = read_content(answer, redactor, replace(plan.narrowing or Narrowing(), max_chars=room))
        envelope = _envelope(key, chosen, plan, answer, redactor, content)
        if isinstance(content.value, Image):
            return Result(content.value, (_without_empty(envelope),))
        text, is_json = content.value, content.is_json
        # Only now is it known how much the members around the body take. Its lists may have to give way.
        room = max(max_chars - len(_written(envelope, "0", is_json=True)) + 1, 1)
        if not is_json or len(text) <= room:
            break
    while len(written := _written(envelope, text, is_json=is_json)) > max_chars and text:
        envelope["note"]["size"] = (
            f"Cut to fit {max_chars:,} characters. Ask for less, with fields or max_items."
        )
        # As a string, its escapes make it longer.
        length = len(text if is_json else as_json(text))
        text = text[: max(len(text) * (max_chars - len(written) + length) // length - 1, 0)]
        is_json = False
    return Result(written, (answer.advice,) if answer.advice else (), is_error=answer.is_error)


def _written(envelope: dict[str, Any], body: str, *, is_json: bool) -> str:
    members = _without_empty(envelope)
    return f'{members[:-1]},"body":{body if is_json else as_json(body)}}}' if body else members


def _envelope(
    key: str, chosen: Chosen, plan: Plan, answer: Answer, redactor: Redactor, content: Content
) -> dict[str, Any]:
    narrowed = content.narrowed
    notes = {
        "auth": _auth_note(chosen, answer),
        "request": " ".join(plan.notes),
        "redirect": " ".join(redirect_notes(plan)) if answer.is_redirect else "",
        "narrowing": " ".join(narrowed.notes())
        if narrowed and (narrowed.unmatched or narrowed.cut_to_fit)
        else "",
        "size": " ".join(content.notes),
    }
    return {
        "key": key,
        "status": answer.status,
        "auth": chosen.description,
        "headers": {name: shorten(value, 2000) for name, value in noted_headers(answer, redactor).items()},
        "arrays": dict(list(narrowed.arrays.items())[:20]) if narrowed else {},
        "note": {topic: note for topic, note in notes.items() if note},
    }


def ids_in(answer: Answer, redactor: Redactor) -> dict[str, Any]:
    """What identifies the things that a write made, from the top levels of its answer."""
    try:
        level: list[tuple[str, Any]] = [
            ("", json.loads(redactor.redact(answer.body.decode(answer.charset or "utf-8"))))
        ]
    except (ValueError, LookupError, RecursionError):
        level = []
    ids: dict[str, Any] = {}
    for _ in range(3):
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
    if location := noted_headers(answer, redactor).get("Location"):
        ids = {"location": shorten(location, 500), **ids}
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


def _auth_note(chosen: Chosen, answer: Answer) -> str:
    if answer.status == 401 and chosen.credentials:
        return (
            f"The API refused {chosen.description}. It needs a fresh value:"
            " set it again, or tell the operator."
        )
    return chosen.note or ""


def _without_empty(envelope: dict[str, Any]) -> str:
    return as_json({name: value for name, value in envelope.items() if value})
