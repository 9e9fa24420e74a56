"""Asks a GraphQL endpoint for its schema."""

import json
import re
from typing import Any

from yarl import URL

from ravensport.model.exchange import media
from ravensport.model.exchange.answer import Answer
from ravensport.model.exchange.bodies import JsonBody
from ravensport.model.exchange.request import Request

_TYPE = "kind name" + " ofType { kind name" * 7 + " }" * 7
# Only what the oldest servers have too.
_QUERY = (
    "query IntrospectionQuery { __schema { queryType { name } mutationType { name } subscriptionType { name }"
    " types { kind name description interfaces { ...Type } possibleTypes { ...Type } inputFields { ...Input }"
    " fields(includeDeprecated: true) {"
    " name description deprecationReason args { ...Input } type { ...Type } }"
    " enumValues(includeDeprecated: true) { name deprecationReason } } } }"
    " fragment Input on __InputValue { name description defaultValue type { ...Type } }"
    f" fragment Type on __Type {{ {_TYPE} }}"
)
_LOOKED_AT = 20_000
_NAMES_GRAPHQL = re.compile(r"graphi?ql|\bgql\b|apollo", re.IGNORECASE)
_COMPLAINT = re.compile(r'\{\s*("data"\s*:\s*null\s*,\s*)?"(errors?|message)"\s*:')
_WANTS_A_QUERY = re.compile(r"\b(query|operation)\b", re.IGNORECASE)


def is_endpoint(url: URL, answer: Answer) -> bool:
    """By its answer to a GET. A POST goes nowhere that gives no sign of GraphQL."""
    start = answer.body[:_LOOKED_AT].decode(errors="replace").strip()
    is_page, is_complaint = start.startswith("<"), answer.is_error or bool(_COMPLAINT.match(start))
    if not (is_complaint or (answer.is_success and (is_page or not start))):
        return False
    wants_a_query = answer.status in (200, 400, 405, 422) and not is_page and _WANTS_A_QUERY.search(start)
    return bool(_NAMES_GRAPHQL.search(f"{url.path} {start}") or wants_a_query)


def introspection_request(url: URL) -> Request:
    body = JsonBody(media.JSON, {"query": _QUERY}, is_graphql=True)
    return Request("POST", url.raw_path_qs, (), (("Accept", media.JSON),), body)


def schema_in(answer: Answer, url: URL) -> tuple[bytes | None, str | None]:
    """The schema with the endpoint that it describes; or else the server's reason, if it gave one."""
    try:
        value: Any = json.loads(answer.body)
    except (ValueError, RecursionError):
        return None, None
    match value:
        # The rest of the answer may differ each time, and would make the same schema look changed.
        case {"data": {"__schema": dict(schema)}}:
            stored = {"endpoint": str(url.with_query(None)), "data": {"__schema": schema}}
            return json.dumps(stored, separators=(",", ":")).encode(), None
        case {"errors": [{"message": str(reason)}, *_]}:
            return None, reason
    return None, None
