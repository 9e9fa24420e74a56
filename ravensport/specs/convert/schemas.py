"""A spec's schema as JSON Schema that every client accepts: 2020-12, with no `$ref` and no list of types."""

import json
import re
from dataclasses import dataclass
from typing import Any

from ravensport.model.exchange.slots import find_tokens, mask_tokens
from ravensport.model.manifest.patterns import BadPattern, compile_pattern, portable
from ravensport.model.manifest.schemas import Schema, type_of
from ravensport.model.problems import listing
from ravensport.specs.convert.names import PORTABLE_NAME
from ravensport.specs.openapi.inputs import examples_of
from ravensport.specs.openapi.shapes import Shape, Shapes
from ravensport.specs.prose import cut_at_word, quoted

_MAX_NODES = 3000
_MAX_LITERAL = 200
# Each level can take six of a manifest's hundred levels of JSON.
_MAX_LEVELS = 15
_BOUNDS_OF = {
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems", "uniqueItems"),
    "object": ("minProperties", "maxProperties"),
    **dict.fromkeys(
        ("integer", "number"), ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
    ),
}
_BASE64: Schema = {"type": "string", "contentEncoding": "base64"}


@dataclass(frozen=True, slots=True)
class ToolDetail:
    """How much of a schema is written out. What is left out is accepted as it comes."""

    depth: int
    summary: int
    """The most characters in a tool's description."""
    prose: int
    """In an argument's description."""
    nested_prose: int
    choices: int
    fields: int = 0
    """The most characters in a description's list of the answer's fields."""
    needed: int = 60
    """The most required fields that are kept below `depth`, since no call works without them."""


# From whole to least. A draft that is too large moves its largest tools down this list.
DETAILS = (
    ToolDetail(depth=12, summary=2000, prose=1000, nested_prose=500, choices=2000, fields=300),
    ToolDetail(depth=6, summary=1000, prose=400, nested_prose=160, choices=300, fields=300),
    ToolDetail(depth=4, summary=600, prose=240, nested_prose=80, choices=100, fields=240),
    ToolDetail(depth=3, summary=400, prose=160, nested_prose=0, choices=50, fields=200),
    ToolDetail(depth=2, summary=300, prose=100, nested_prose=0, choices=30, fields=160),
    ToolDetail(depth=1, summary=200, prose=60, nested_prose=0, choices=20, fields=100),
    ToolDetail(depth=0, summary=160, prose=0, nested_prose=0, choices=10, fields=0),
)


class TooDetailed(Exception):
    pass


class SchemaWriter:
    """Writes the schemas of one tool, and notes what it had to leave out."""

    def __init__(self, shapes: Shapes, detail: ToolDetail) -> None:
        self._shapes = shapes
        self._detail = detail
        self._nodes_left = _MAX_NODES
        self._needed_left = detail.needed
        self.notes: dict[str, None] = {}
        self.is_trimmed = False

    def argument(self, node: Any, description: str, *, carries_null: bool, has_files: bool) -> Schema:
        self._carries_null, self._has_files = carries_null, has_files
        return self._write(node, (), self._detail.depth, description)

    def prose(self, text: str, limit: int) -> str:
        if not text:
            return ""
        text = mask_tokens(
            re.sub(r"\n{3,}", "\n\n", re.sub(r"[^\S\n]+", " ", text[: 4 * limit + 200].strip()))
        )
        if len(text) <= limit:
            return text
        self.is_trimmed = True
        return cut_at_word(text, limit)

    def _write(self, node: Any, within: tuple[int, ...], depth: int, description: str = "") -> Schema:
        shape = self._shapes.of(node)
        if self._detail is not DETAILS[-1]:
            self._nodes_left -= bool(within) + (len(shape.properties) + len(shape.variants)) // 10
        if self._nodes_left < 0 or len(within) > _MAX_LEVELS:
            raise TooDetailed
        if shape.flaw:
            self.notes[f"part of a schema accepts anything, because {shape.flaw}"] = None
        limit = self._detail.nested_prose if within else self._detail.prose
        sentences = [self.prose(description or shape.description, limit)]
        if shape.origin in within:
            schema = _bare(self._shapes.possible_types(node))
            sentences.append(f"Has the same form as the {shape.name or 'value'} around it.")
        else:
            schema = self._structure(shape, (*within, shape.origin), depth, sentences)
        if limit and not within and (examples := examples_of(shape)):
            sentences.append(f"Example: {', '.join(map(quoted, examples))}.")
        if shape.nullable and self._carries_null and schema:
            schema = {
                "anyOf": [*(schema["anyOf"] if list(schema) == ["anyOf"] else [schema]), {"type": "null"}]
            }
        if any(sentences):
            schema["description"] = " ".join(filter(None, sentences))
        if shape.has_default and _is_plain(shape.default) and _fits(shape.default, shape):
            schema["default"] = shape.default
        return schema

    def _structure(self, shape: Shape, within: tuple[int, ...], depth: int, sentences: list[str]) -> Schema:
        if shape.is_binary and self._has_files:
            return dict(_BASE64)
        typed = [self._typed(kind, shape, within, depth, sentences) for kind in shape.types]
        schema = _any_of(typed) if typed else self._choices(shape, None)
        if shape.variants and len(typed) < 2:
            # anyOf also for oneOf: alternatives overlap in many specs, and more so once they are trimmed.
            options = self._variants(shape, within, depth)
            if len(options) == 1 and not schema:
                return options[0]
            if options and all(options) and options != [schema]:
                # A property of an alternative would count as an additional one.
                schema.pop("additionalProperties", None)
                schema["anyOf"] = options
        return schema

    def _variants(self, shape: Shape, within: tuple[int, ...], depth: int) -> list[Schema]:
        if depth <= 0 or len(within) > 2 * self._detail.depth:
            self.is_trimmed = True
            kinds = [self._shapes.possible_types(variant) for variant in shape.variants]
            return [_bare({kind}) for kind in sorted(frozenset().union(*kinds))] if all(kinds) else []
        written = (self._write(variant, within, depth) for variant in shape.variants)
        options = list({json.dumps(option): option for option in written}.values())
        return options if all(option.keys() - {"description", "default"} for option in options) else []

    def _typed(
        self, kind: str, shape: Shape, within: tuple[int, ...], depth: int, sentences: list[str]
    ) -> Schema:
        schema: Schema = {"type": kind, **self._choices(shape, kind), **_bounds(shape, kind)}
        if (
            re.fullmatch(r"[\w-]{1,40}", shape.format)
            and kind in ("string", "integer", "number")
            and not shape.is_binary
        ):
            schema["format"] = shape.format
        if kind == "string" and shape.pattern and not (self._detail is DETAILS[-1] and shape.pattern[200:]):
            schema |= self._pattern(shape.pattern)
        elif kind == "array":
            # A list is no level of its own, unless it holds lists.
            is_nested = "array" in self._shapes.of(shape.items).types
            schema["items"] = (
                {} if is_nested and depth <= 0 else self._write(shape.items, within, depth - is_nested)
            )
        elif kind == "object" and depth > 0:
            schema |= self._members(shape, within, depth - 1, sentences)
        elif kind == "object" and shape.properties:
            schema |= self._needed(shape, within)
            self.is_trimmed = True
            schema.pop("minProperties", None)
            if self._detail.prose:
                fields = sorted(self._shapes.writable(shape), key=lambda name: name not in shape.required)
                sentences.append(f"Its fields are {listing(fields, 12)}.")
        return schema

    def _members(self, shape: Shape, within: tuple[int, ...], depth: int, sentences: list[str]) -> Schema:
        members = self._shapes.writable(shape)
        # A nested name goes to the API as it is, so one that a client rejects can only be told in words.
        listed = {name: node for name, node in members.items() if PORTABLE_NAME.fullmatch(name)}
        if unlisted := [name for name in members if name not in listed]:
            in_words = (self._in_words(name, members[name], shape) for name in unlisted[:40])
            sentences.append(mask_tokens(f"Also takes {', '.join(in_words)}."))
        schema: Schema = {}
        if listed:
            schema["properties"] = {name: self._write(node, within, depth) for name, node in listed.items()}
        if required := [name for name in shape.required if name in listed]:
            schema["required"] = required
        if isinstance(shape.additional, dict) and not unlisted:
            schema["additionalProperties"] = self._write(shape.additional, within, depth)
        elif shape.additional is False and len(listed) == len(shape.properties):
            schema["additionalProperties"] = False
        return schema

    def _needed(self, shape: Shape, within: tuple[int, ...]) -> Schema:
        members = self._shapes.writable(shape)
        names = [name for name in shape.required if name in members and PORTABLE_NAME.fullmatch(name)]
        if not names or len(names) > self._needed_left or len(within) > _MAX_LEVELS // 2:
            return {}
        self._needed_left -= len(names)
        return {
            "properties": {name: self._write(members[name], within, 0) for name in names},
            "required": names,
        }

    def _in_words(self, name: str, node: Any, owner: Shape) -> str:
        facts = [
            " or ".join(sorted(self._shapes.possible_types(node))),
            "required" if name in owner.required else "",
        ]
        return f"'{name}' ({', '.join(filter(None, facts)) or 'any type'})"

    def _choices(self, shape: Shape, kind: str | None) -> Schema:
        kinds = ("integer", "number") if kind in ("integer", "number") else (kind,)
        if len(shape.enum or ()) > self._detail.choices:
            self.is_trimmed = True
            return {}
        choices = [choice for choice in shape.enum or () if kind is None or type_of(choice) in kinds]
        self._nodes_left -= len(choices) // 20
        if choices and all(map(_is_plain, choices)):
            return {"enum": list({repr(choice): choice for choice in choices}.values())}
        return {}

    def _pattern(self, pattern: str) -> Schema:
        if len(pattern) > 2000 or find_tokens(pattern):
            return {}
        try:
            compile_pattern(pattern)
        except BadPattern as error:
            self.notes[f"a pattern is not checked, because it cannot be compiled ({error})"] = None
            return {}
        if re.fullmatch(r"/.+/[gimsu]*", pattern) and re.search(r"^/\^|\$/[gimsu]*$", pattern):
            note = "a pattern is not checked, because it is written between slashes and would match nothing"
            self.notes[note] = None
            return {}
        try:
            compile_pattern(pattern := portable(pattern))
        except BadPattern as error:
            self.notes[f"a pattern is not checked, because clients would reject it ({error})"] = None
            return {}
        return {"pattern": pattern}


def _bare(types: frozenset[str] | set[str]) -> Schema:
    options = [{"type": kind, **({"items": {}} if kind == "array" else {})} for kind in sorted(types)]
    return _any_of(options) if options else {}


def _any_of(options: list[Schema]) -> Schema:
    return options[0] if len(options) == 1 else {"anyOf": options}


def _bounds(shape: Shape, kind: str) -> Schema:
    bounds = {
        keyword: shape.bounds[keyword] for keyword in _BOUNDS_OF.get(kind, ()) if keyword in shape.bounds
    }
    if kind in ("integer", "number"):
        return {keyword: value for keyword, value in bounds.items() if keyword != "multipleOf" or value > 0}
    return {keyword: value if value is True else int(value) for keyword, value in bounds.items() if value > 0}


def _is_plain(value: Any) -> bool:
    """Whether a literal of the spec can be copied: small, flat, and no token."""
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        return False
    written = json.dumps(value, ensure_ascii=False)
    return (
        len(written) <= _MAX_LITERAL
        and not find_tokens(written)
        and not re.search("[\ud800-\udfff]|Infinity", written)
    )


def _fits(value: Any, shape: Shape) -> bool:
    kind = type_of(value)
    return not shape.types or kind in shape.types or (kind == "integer" and "number" in shape.types)
