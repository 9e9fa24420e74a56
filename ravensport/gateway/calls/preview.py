"""A request as a person is shown it: exactly what goes out, with the secrets masked."""

from dataclasses import dataclass

from ravensport.gateway.calls.run import Outgoing
from ravensport.model.exchange.encoding import escape
from ravensport.model.exchange.redaction import REDACTED
from ravensport.upstream.signing import sign


@dataclass(frozen=True, slots=True)
class Preview:
    method: str
    url: str
    headers: dict[str, str]
    body: str | None


def preview(outgoing: Outgoing) -> Preview:
    def show(text: str) -> str:
        return outgoing.redactor.redact(text.replace(escape(REDACTED), REDACTED))

    signed = sign(outgoing.plan.request, outgoing.route, masked=True)
    return Preview(
        signed.method,
        show(outgoing.route.root + signed.target),
        {name: show(value) for name, value in signed.headers},
        show(signed.body.content.decode(errors="backslashreplace")) if signed.body else None,
    )
