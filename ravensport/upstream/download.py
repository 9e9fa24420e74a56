"""Fetches a spec from its URL."""

import asyncio
import re
from dataclasses import dataclass
from urllib.parse import quote, urljoin, urlsplit

from yarl import URL

from ravensport.model.documents.text import decode
from ravensport.model.exchange.answer import NoAnswer
from ravensport.model.exchange.redaction import Redactor
from ravensport.model.exchange.request import Request
from ravensport.model.problems import Refused
from ravensport.model.routes.model import Route, full_url, origin_of
from ravensport.model.stored_spec import MAX_SPEC_BYTES, too_large
from ravensport.upstream.sender import Sender
from ravensport.upstream.signing import redactor_for

_MAX_REDIRECTS = 5
_ACCEPT = ("Accept", "application/json, application/yaml;q=0.9, */*;q=0.5")


@dataclass(frozen=True, slots=True)
class Download:
    content: bytes
    etag: str | None


def parse_spec_url(text: str) -> URL:
    url = full_url(text)
    if url is None or "@" in url.raw_authority:
        raise _failed("Write a full http or https URL, without a user name or password.")
    # As written, not as yarl would normalise it: a signed link holds only to the letter.
    written = urlsplit(text)
    path = url.raw_path if re.search(r"/\.\.?(/|\Z)", written.path) else _sendable(written.path)
    return URL.build(
        scheme=url.scheme,
        authority=url.raw_authority,
        path=path,
        query_string=_sendable(written.query),
        encoded=True,
    )


def _sendable(text: str) -> str:
    return quote(re.sub("%(?![0-9A-Fa-f]{2})", "%25", text), safe="%/?:@!$&'()*+,;=", errors="replace")


async def download_spec(
    sender: Sender,
    address: str,
    *,
    route: Route | None = None,
    redactor: Redactor | None = None,
    etag: str | None = None,
    seconds: float = 60,
) -> Download | None:
    """None if the spec still has this ETag. A route's credentials go to that route's origin alone."""
    url = parse_spec_url(address)
    redactor = redactor or (redactor_for(route) if route else Redactor())
    headers = (_ACCEPT, *([("If-None-Match", etag)] if etag else []))
    deadline = asyncio.get_running_loop().time() + seconds
    for _ in range(_MAX_REDIRECTS + 1):
        left = round(max(deadline - asyncio.get_running_loop().time(), 0.1), 1)
        own = route if route and route.origin == origin_of(url) else Route(base_url=str(origin_of(url)))
        try:
            request = Request("GET", url.raw_path_qs, (), headers)
            answer = await sender.send(request, own.at_origin(timeout_s=left), MAX_SPEC_BYTES + 1)
        except NoAnswer as failure:
            raise _failed(redactor.redact(str(failure))) from None
        if answer.status == 304 and etag:
            return None
        if len(answer.body) > MAX_SPEC_BYTES:
            raise too_large()
        if answer.is_success:
            content = (
                await asyncio.to_thread(_without_secrets, answer.body, redactor) if route else answer.body
            )
            return Download(content, answer.headers.get("etag"))
        if not answer.is_redirect:
            raise _failed(
                f"{url.host} answered HTTP {answer.status}. Check the URL, and whether it needs a credential."
            )
        url = _next_url(url, answer.headers["location"])
    raise _failed(f"It redirects more than {_MAX_REDIRECTS} times.")


def _without_secrets(content: bytes, redactor: Redactor) -> bytes:
    """Some APIs write the caller's own key into their spec, and a spec is stored in the clear."""
    text = decode(content)
    redacted = redactor.redact(text)
    return content if redacted == text else redacted.encode()


def _next_url(url: URL, location: str) -> URL:
    try:
        target = parse_spec_url(urljoin(str(url), location))
    except (ValueError, Refused):
        raise _failed("It redirects to something that is no http or https URL.") from None
    if url.scheme == "https" and target.scheme != "https":
        raise _failed("It redirects from https to plain http.")
    return target


def _failed(reason: str) -> Refused:
    return Refused.because("unreadable", f"The spec cannot be fetched. {reason}")
