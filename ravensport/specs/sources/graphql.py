"""Recognises a GraphQL schema. graphql-core is imported only once there is one."""

import re
from collections.abc import Callable
from typing import Any

from ravensport.model.problems import Refused

OPERATION = "x-ravensport-graphql"
"""On an operation: its `document` and whether it `destroys`, or the `obstacle` to calling it."""
SCHEMA = "x-ravensport-graphql-schema"
"""On the root: the text that it was made from."""
VARIABLE = "variable"
"""The style of a query's parameters, which travel in the body."""

_IGNORED = r"(?:[\s,]++|#[^\r\n]*+)*+"
_SDL = re.compile(
    rf'{_IGNORED}(?:"""|(?:"(?:[^"\\\n]|\\.)*+"{_IGNORED})?(?:extend\s+)?'
    r"(?:schema\s*[{@]|directive\s*@|(?:type|interface|union|enum|input|scalar)\s+[_A-Za-z]))"
)
_OPERATIONS = re.compile(
    rf"{_IGNORED}(?:(?:query|mutation|subscription)\b\s*+\w*+\s*[({{@]|fragment \w+ on )"
)


def is_sdl(source: str) -> bool:
    return _SDL.match(source) is not None


def introspected(value: Any) -> Any:
    """The `__schema` of an introspection result, with or without the `data` around it."""
    data = value.get("data", value) if isinstance(value, dict) else None
    return data.get("__schema") if isinstance(data, dict) else None


def openapi_or_value(source: str, parse_value: Callable[[str], Any]) -> Any:
    """A GraphQL schema as an OpenAPI document, and any other text as `parse_value` reads it."""
    if _OPERATIONS.match(source):
        raise Refused.because(
            "not-a-spec", "This is a GraphQL operation. Give the API's schema, or its endpoint's URL."
        )
    value = None
    if not is_sdl(source) and not introspected(value := parse_value(source)):
        return value
    from ravensport.specs.sources.graphql_schema import as_openapi

    return as_openapi(source, value)
