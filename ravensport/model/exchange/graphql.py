"""Where a GraphQL request goes. A route's base URL may be the endpoint itself, or anything above it."""

import re
from urllib.parse import urlsplit

from msgspec.structs import replace

from ravensport.model.exchange.bodies import JsonBody
from ravensport.model.exchange.request import Request

USUAL_PATH = "/graphql"
ERROR_WHEN = "errors"

_OPERATION = re.compile(r"(?:\s|#[^\n]*+)*+(?:(?:query|mutation)\b[^{]*)?\{\{")
_USUAL_ENDING = re.compile(r"/(graphql(\.\w+)?|gql)\Z", re.IGNORECASE)


def document_in(body: object) -> str | None:
    """The GraphQL document, if this body template has one written out. An argument never makes one."""
    query = body.get("query") if isinstance(body, dict) else None
    return query if isinstance(query, str) and _OPERATION.match(query) else None


def path_below(prefix: str, endpoint: str) -> str:
    """What is left of the endpoint's path to append to a route's prefix."""
    if endpoint == USUAL_PATH and _USUAL_ENDING.search(prefix):
        return ""
    return endpoint.removeprefix(prefix) if f"{endpoint}/".startswith(f"{prefix}/") else endpoint


def url_of(root: str, path: str, *, is_graphql: bool) -> str:
    """Where a tool's or an operation's path leads, under a route's base URL."""
    sent = path.partition("#")[0]
    return root + (path_below(urlsplit(root).path, sent) if is_graphql else sent)


def aimed_below(prefix: str, request: Request) -> Request:
    """Any other kind of request stays as it is."""
    if isinstance(request.body, JsonBody) and request.body.is_graphql:
        return replace(request, path=path_below(prefix, request.path))
    return request
