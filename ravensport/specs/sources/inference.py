"""Schemas from the values that examples have."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ravensport.specs.openapi.parsing import text
from ravensport.specs.sources.examples import UNKNOWN, Field
from ravensport.specs.sources.secrecy import UUID, Secrets, is_sensitive

Schema = dict[str, Any]

MAX_DEPTH = 12
MAX_NAME = 200
_MAX_EXAMPLE = 100
_JSON_TYPES = ((bool, "boolean"), (int, "integer"), (float, "number"), (list, "array"), (dict, "object"))
# What Postman writes where a collection was made from a schema.
_NAMED_TYPES = {
    "<integer>": "integer",
    "<long>": "integer",
    "<number>": "number",
    "<double>": "number",
    "<float>": "number",
    "<boolean>": "boolean",
}
_PLACEHOLDER = re.compile(r"\{\{|^<[^<>]*>$")
_LITERAL = re.compile(r"true|false|-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,15})?")
# One whole number in an example says little about the next value of these.
_TEXTUAL = re.compile(r"(?i)^[qs]$|(?:query|search|term|text|name|title|zip|code|phone|version)$")
_FRACTIONAL = re.compile(
    r"(?i)(?:price|amount|cost|total|rate|ratio|score|weight|temperature|value|latitude|longitude)$"
    r"|^(?:lat|lon|lng|top_p)$"
)


def members_of(value: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Each one's name, what it is known as, and its value: `{"name": "pin", "value": 1}` holds a pin."""
    label = text(value.get("name") or value.get("key") or value.get("type"))[:MAX_NAME]
    for name, member in value.items():
        yield text(name), label if name.lower() == "value" and is_sensitive(label) else text(name), member


class Inference:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def can_name(self, name: str) -> bool:
        """A token can stand where a name does, as the key of a map or a query of one word."""
        return 0 < len(name) <= MAX_NAME and "{" not in name and not self._secrets.may_be_in(name)

    def of_fields(self, name: str, uses: Sequence[Sequence[Field]]) -> Schema:
        """Of a value that is sent as text. `uses` has the fields of that name in each example."""
        fields = [field for use in uses for field in use]
        if any(field.is_file for field in fields):
            schema: Schema = {"type": "string", "format": "binary"}
        else:
            is_text = _TEXTUAL.search(name) or is_sensitive(name)
            values = [field.value for field in fields if field.value in _NAMED_TYPES or _is_real(field.value)]
            typed = [json.loads(value) if _LITERAL.fullmatch(value) else value for value in values]
            types = _types(name, typed)
            is_typed = len(types) == 1 and not is_text
            schema = {"type": types[0] if is_typed else "string"}
            schema |= self._example(typed if is_typed else values, is_shown=not is_sensitive(name))
        told = self._secrets.removed_from(
            next((field.description for field in fields if field.description), "")
        )
        sentences = (told + "." * told[-1:].isalnum(), schema.pop("description", ""))
        if name.endswith("[]") or any(sum(field.is_enabled for field in use) > 1 for use in uses):
            schema = {"type": "array", "items": schema}
        return schema | ({"description": " ".join(filter(None, sentences))} if any(sentences) else {})

    def of_json(self, values: list[Any], *, is_shown: bool, name: str = "", depth: int = MAX_DEPTH) -> Schema:
        """What all of the values fit."""
        types = _types(name, [value for value in values if value not in (None, UNKNOWN)])
        if not types or not depth:
            return {}
        types += ["null"] if None in values else []
        schema: Schema = {"type": types[0] if len(types) == 1 else types}
        if "array" in types:
            items = [item for value in values if isinstance(value, list) for item in value]
            schema["items"] = self.of_json(items, is_shown=is_shown, name=name, depth=depth - 1)
        members: dict[str, list[Any]] = {}
        hidden = set()
        for value in values:
            for key, label, member in members_of(value) if isinstance(value, dict) else ():
                members.setdefault(key, []).append(member)
                hidden |= {key} if label != key else set()
        properties = {
            key: self.of_json(
                found,
                is_shown=is_shown and key not in hidden and not is_sensitive(key),
                name=key,
                depth=depth - 1,
            )
            for key, found in members.items()
            if self.can_name(key)
        }
        return (
            schema
            | ({"properties": properties} if properties else {})
            | self._example(values, is_shown=is_shown)
        )

    def _example(self, values: Iterable[Any], *, is_shown: bool) -> Schema:
        """In words, which is what every client shows to its model."""
        for value in values if is_shown else ():
            written = text(value)
            if UUID.fullmatch(written):
                return {"description": "A UUID."}
            if _is_real(written) and len(written) <= _MAX_EXAMPLE and self._secrets.allow(written):
                shown = json.dumps(written, ensure_ascii=False) if isinstance(value, str) else written
                return {"description": f"Example: {shown}."}
        return {}


def _is_real(value: str) -> bool:
    return bool(value) and not _PLACEHOLDER.search(value)


def _types(name: str, values: Iterable[Any]) -> list[str]:
    types = {
        _NAMED_TYPES.get(value, "string")
        if isinstance(value, str)
        else next(kind for python_type, kind in _JSON_TYPES if isinstance(value, python_type))
        for value in values
    }
    if "integer" in types and ("number" in types or _FRACTIONAL.search(name)):
        types = types - {"integer"} | {"number"}
    return sorted(types)
