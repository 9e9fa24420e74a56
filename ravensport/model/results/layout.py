"""How a manifest's tool shows what came of its request: the body, and notes in a block of their own."""

from msgspec import Struct

from ravensport.model.exchange.answer import Answer, NoAnswer
from ravensport.model.exchange.redaction import Redactor
from ravensport.model.exchange.request import Plan
from ravensport.model.problems import shorten
from ravensport.model.results.result import Media, Result

ERROR_WITHIN = "The API reports an error within its answer."

_MAY_HAVE_HAPPENED = "The write may have happened: check before you repeat it."


class Shown(Struct):
    """All that there is to show of an answer, redacted."""

    body: str | Media
    headers: dict[str, str]
    is_error: bool
    is_json: bool = False
    """Whether the body is known to be compact JSON."""
    selection: tuple[str, ...] = ()
    """Notes on the fields and items that were asked for."""
    lists: dict[str, int] = {}
    """The length that each list had which `max_items` cut, by path."""
    size: tuple[str, ...] = ()
    """Notes on what is not shown, and how to get it."""
    result_id: str | None = None


def body_and_notes(plan: Plan, answer: Answer, shown: Shown) -> Result:
    headers = [f"{name}: {value}" for name, value in shown.headers.items()]
    notes = (*plan.notes, *shown.selection, *shown.size)
    if shown.lists:
        lengths = ", ".join(f"{path} had {length}" for path, length in shown.lists.items())
        notes = (f"Lists were cut: {lengths}.", *notes)
    if answer.is_redirect:
        lines = [f"{_status(answer)}. Location: {shown.headers['Location']}", *redirect_notes(plan)]
        return Result("\n".join(lines), plan.notes, is_error=True)
    if shown.is_error:
        status = _status(answer) if answer.is_error else f"{_status(answer)}. {ERROR_WITHIN}"
        paragraphs = (
            "\n".join([status, *headers]),
            str(shown.body),
            answer.advice,
            why_missing(plan, answer),
        )
        return Result("\n\n".join(filter(None, paragraphs)), notes, is_error=True)
    return Result(
        shown.body or _status(answer) + ("." if shown.size else ", with no body."), (*notes, *headers)
    )


def why_missing(plan: Plan, answer: Answer) -> str:
    return answer.redactor.redact(plan.if_not_found) if answer.status == 404 else ""


def redirect_notes(plan: Plan) -> list[str]:
    return ["Redirects are never followed.", *([_MAY_HAVE_HAPPENED] if plan.request.is_write else [])]


def failure_result(plan: Plan, failure: NoAnswer, redactor: Redactor) -> Result:
    text = redactor.redact(str(failure))
    if plan.request.is_write:
        text += " " + (
            _MAY_HAVE_HAPPENED if failure.sent else "Nothing was sent, so the write did not happen."
        )
    return Result(text, is_error=True)


def _status(answer: Answer) -> str:
    return shorten(answer.redactor.redact(f"HTTP {answer.status} {answer.reason}".strip()), 200)
