"""An upstream's answer as the result that a model reads."""

import base64
from typing import Any

from msgspec import Struct

from ravensport.model.exchange.answer import Answer, NoAnswer
from ravensport.model.exchange.content import Image, read_content
from ravensport.model.exchange.redaction import Redactor
from ravensport.model.exchange.request import Plan

_NOTED_HEADERS = {
    name.lower(): name
    for name in (
        *("Location", "Link", "Content-Range", "Retry-After"),
        *("X-Total-Count", "X-Total", "X-Total-Pages", "X-Next-Page", "X-Next-Cursor"),
    )
}
_MAY_HAVE_HAPPENED = "The write may have happened: check before you repeat it."


class Result(Struct, frozen=True):
    content: str | Image
    notes: tuple[str, ...] = ()
    is_error: bool = False

    def as_mcp(self) -> dict[str, Any]:
        """The result of `tools/call`."""
        if isinstance(self.content, Image):
            data = base64.b64encode(self.content.content).decode()
            blocks = [{"type": "image", "data": data, "mimeType": self.content.media_type}]
        else:
            blocks = [{"type": "text", "text": self.content}]
        if self.notes:
            blocks.append({"type": "text", "text": "\n".join(self.notes)})
        return {"content": blocks, "isError": self.is_error}


def render(plan: Plan, answer: Answer) -> Result:
    redactor = answer.redactor
    headers = [f"{name}: {value}" for name, value in noted_headers(answer, redactor).items()]
    if answer.is_redirect:
        target = next(line for line in headers if line.startswith("Location"))
        return Result(
            "\n".join([f"{_status(answer, redactor)}. {target}", *redirect_notes(plan)]),
            plan.notes,
            is_error=True,
        )
    content = read_content(answer, redactor, plan.narrowing)
    notes = (*plan.notes, *(content.narrowed.notes() if content.narrowed else ()), *content.notes)
    if answer.is_error:
        text = "\n".join([_status(answer, redactor), *headers, "", str(content.value)]).rstrip("\n")
        return Result(f"{text}\n\n{answer.advice}" if answer.advice else text, notes, is_error=True)
    return Result(content.value or f"{_status(answer, redactor)}, with no body.", (*notes, *headers))


def _status(answer: Answer, redactor: Redactor) -> str:
    return redactor.redact(f"HTTP {answer.status} {answer.reason}".strip())


def noted_headers(answer: Answer, redactor: Redactor) -> dict[str, str]:
    """The headers that say where a result is, how to page, or when to try again."""
    return {
        _NOTED_HEADERS[name]: redactor.redact(value)
        for name, value in answer.headers.items()
        if name in _NOTED_HEADERS
    }


def redirect_notes(plan: Plan) -> list[str]:
    return ["Redirects are never followed.", *([_MAY_HAVE_HAPPENED] if plan.request.is_write else [])]


def render_failure(plan: Plan, failure: NoAnswer, redactor: Redactor) -> Result:
    text = redactor.redact(str(failure))
    if plan.request.is_write:
        text += " " + (
            _MAY_HAVE_HAPPENED if failure.sent else "Nothing was sent, so the write did not happen."
        )
    return Result(text, is_error=True)
