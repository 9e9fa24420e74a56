"""Accepts the commonest call, a few right scalars, without running the JSON Schema validator.

It only ever says yes. Whatever it doesn't know, or would have to mend or refuse, takes the full check.
"""

import math
from collections.abc import Callable
from typing import Any

from ravensport.model.manifest.schemas import Schema

_ANNOTATIONS = frozenset({"title", "description", "default", "examples", "format", "deprecated", "$comment"})
_OBJECT_KEYWORDS = _ANNOTATIONS | {"type", "properties", "required", "additionalProperties"}
_SCALAR_KEYWORDS = _ANNOTATIONS | {"type", "enum", "minimum", "maximum", "minLength", "maxLength"}
# Longer text has its own limits on time.
_MAX_LENGTH = 1000

Test = Callable[[Any], bool]


def quick_check(schema: Schema) -> Callable[[dict[str, Any]], bool]:
    if not schema.keys() <= _OBJECT_KEYWORDS:
        return lambda arguments: False
    tests = {
        name: test for name, member in schema.get("properties", {}).items() if (test := _test_of(member))
    }
    required = set(schema.get("required", ()))

    def accepts(arguments: dict[str, Any]) -> bool:
        return required <= arguments.keys() <= tests.keys() and all(
            tests[name](value) for name, value in arguments.items()
        )

    return accepts


def _test_of(schema: Any) -> Test | None:
    if not isinstance(schema, dict) or not schema.keys() <= _SCALAR_KEYWORDS:
        return None
    kind, choices = schema.get("type"), schema.get("enum")
    if kind == "string":
        shortest, longest = schema.get("minLength", 0), min(schema.get("maxLength", _MAX_LENGTH), _MAX_LENGTH)
        return lambda value: (
            type(value) is str and shortest <= len(value) <= longest and (choices is None or value in choices)
        )
    if choices is not None:
        return None
    if kind in ("integer", "number"):
        least, most = schema.get("minimum", -math.inf), schema.get("maximum", math.inf)
        types = (int, float) if kind == "number" else (int,)
        return lambda value: type(value) in types and least <= value <= most and abs(value) != math.inf
    return (lambda value: type(value) is bool) if kind == "boolean" else None
