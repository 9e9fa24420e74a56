"""The portable profile: what every MCP client accepts. It shares no code with the converter."""

import json
import re
from functools import cache

from jsonschema import Draft202012Validator

_META_SCHEMA = Draft202012Validator(Draft202012Validator.META_SCHEMA)


def breaches(tool):
    root = tool["inputSchema"]
    if not re.fullmatch("[a-z0-9_]{1,40}", tool["name"]):
        yield "the tool's name"
    if root.get("type") != "object" or "properties" not in root or root.keys() & {"oneOf", "anyOf", "allOf"}:
        yield "the root is no plain object"
    if not _is_schema(json.dumps(root)):
        yield "not JSON Schema 2020-12"
    for schema in _schemas(root):
        if "$ref" in schema or isinstance(schema.get("type"), list):
            yield "a $ref or a list of types"
        if schema.get("type") == "array" and "items" not in schema:
            yield "an array without items"
        if not all(re.fullmatch("[A-Za-z0-9_]{1,64}", name) for name in schema.get("properties", ())):
            yield "a property's name"


@cache
def _is_schema(text):
    """Mutated specs give the same tools again and again."""
    return _META_SCHEMA.is_valid(json.loads(text))


def _schemas(schema):
    if isinstance(schema, dict):
        yield schema
        inner = [
            *schema.get("properties", {}).values(),
            schema.get("items"),
            schema.get("additionalProperties"),
        ]
        for member in inner + [
            member for key in ("anyOf", "oneOf", "allOf") for member in schema.get(key, ())
        ]:
            yield from _schemas(member)
