"""What an operation answers with when it succeeds."""

import re
from typing import Any

from ravensport.model.exchange import media, slots
from ravensport.model.exchange.encoding import HEADER_NAME
from ravensport.model.results.pipeline import ALWAYS_SHOWN
from ravensport.specs.openapi.model import Response, SpecOperation
from ravensport.specs.openapi.spec import Spec

_MAX_HEADERS = 32
_SHOWN_ANYWAY = frozenset(map(str.lower, ALWAYS_SHOWN))
# These are about the exchange, and not about what was asked for.
_NOISE = re.compile(
    r".*(rate-?limit|(request|correlation|trace)-?id).*|(access-control|cross-origin)-.*|.*-policy"
    r"|date|server|vary|via|age|expires|pragma|cache-control|keep-alive|connection|transfer-encoding"
    r"|strict-transport-security|authentication-info|trace(parent|state)"
    r"|x-(frame-options|content-type-options|xss-protection|powered-by|runtime|response-time)"
)
_DESCRIBES_BODY = re.compile(r"content-(type|length|encoding|language)|accept-ranges")
_NEXT_PAGE = re.compile(r"(.*-)?next-?token")


def success_schema(operation: SpecOperation) -> Any:
    """That of its JSON answer, or None."""
    offers = (offer for response in successes(operation) for offer in response.contents.items())
    return next((content.schema for kind, content in offers if media.is_json(kind) or kind == "*/*"), None)


def headers_to_show(spec: Spec, operation: SpecOperation) -> tuple[str, ...]:
    """The declared headers that tell a model something, and that a result would otherwise lack."""
    declared = {name.lower(): name for response in successes(operation) for name in response.headers}
    return tuple(
        name
        for folded, name in declared.items()
        if HEADER_NAME.fullmatch(name)
        and not (folded in _SHOWN_ANYWAY or _NOISE.fullmatch(folded) or _is_secret(spec, name))
        # A HEAD is sent to learn just these.
        and (operation.method == "HEAD" or not _DESCRIBES_BODY.fullmatch(folded))
    )[:_MAX_HEADERS]


def successes(operation: SpecOperation) -> list[Response]:
    responses = operation.responses
    found = [response for status, response in responses.items() if status.startswith("2")]
    return found or [response for status, response in responses.items() if status == "default"]


def _is_secret(spec: Spec, name: str) -> bool:
    if slots.Slot("header", name.lower()) in spec.credential_slots or slots.find_tokens(name):
        return True
    return slots.names_a_secret(name) and not _NEXT_PAGE.fullmatch(name.lower())
