"""Schemas cut down to the most detail that fits their room, in the vocabulary of JSON Schema.

Beyond that vocabulary, `title` names a schema where it is spelled out and `$ref` where it is not, `fields`
lists bare field names, and `moreFields`, `moreValues` and `moreVariants` count what is left out.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from ravensport.model.exchange.encoding import as_json
from ravensport.model.exchange.request import CallRefused
from ravensport.model.manifest.schemas import Schema
from ravensport.specs.explorer.views.outline import outline
from ravensport.specs.explorer.views.payloads import Direction, fields_of
from ravensport.specs.openapi.inputs import examples_of
from ravensport.specs.openapi.shapes import Shape
from ravensport.specs.openapi.spec import Spec
from ravensport.specs.prose import brief, is_showable

# Lists and alternatives are no level of depth, so they need a limit of their own.
_MAX_WRAPPERS = 4
_SHORT_ENUM = 4
_LEAST_FIELD = len(": any, ")
_HEX = r"\[(?:0-9|a-f|A-F|\\d){2,3}\]"
_KNOWN_PATTERNS = {
    "uuid": re.compile(rf"\^?\(?{_HEX}\{{8\}}-{_HEX}\{{4\}}-.*\{{12\}}\)?\$?"),
    "digits": re.compile(r"\^(?:(?:\\d|\[0-9\])\+|\(0\|\[1-9\]\[0-9\]\*\))\$"),
    "hex": re.compile(rf"\^{_HEX}\+\$"),
    "date": re.compile(r"\^(\\d|\[0-9\])\{4\}-\1\{2\}-\1\{2\}\$"),
}
# A range that only restates the width of an integer.
_MACHINE_LIMITS = frozenset(
    limit for bits in (31, 53, 63) for limit in (2**bits - 1, -(2**bits), 1 - 2**bits)
)

Mode = Literal["outline", "json"]


@dataclass(frozen=True, slots=True)
class ViewDetail:
    depth: int
    prose: int = 0
    """The most characters in the description of a field at the top."""
    nested_prose: int = 0
    width: int = 10_000
    """The most fields or alternatives of one schema."""
    choices: int = 20
    has_constraints: bool = True
    has_types: bool = True
    """If not, the fields at the last level are only named."""


class TooLarge(Exception):
    pass


@dataclass(slots=True)
class Room:
    """Writing stops as soon as its text is sure not to fit, which bounds the work."""

    left: int

    def spend(self, characters: int) -> None:
        self.left -= characters
        if self.left < 0:
            raise TooLarge


class Abridgement:
    """Works breadth first, so that a named schema is spelled out once, where it is nearest the top."""

    def __init__(
        self, spec: Spec, direction: Direction, detail: ViewDetail, room: int, shown: Iterable[int] = ()
    ) -> None:
        self._spec = spec
        self._direction = direction
        self.detail = detail
        self._room = Room(room)
        self._pending: deque[tuple[Schema, Shape, int, int]] = deque()
        self.schemas: dict[str, Schema] = {}
        self.size = 0
        self.shown = set(shown)
        self.is_cut = False
        """Whether more depth would have shown more."""

    def add(self, key: str, shape: Shape, mode: Mode) -> None:
        """Raises `TooLarge`."""
        schema = self.schemas[key] = {}
        self._pending.append((schema, shape, 0, 0))
        while self._pending:
            self._fill(*self._pending.popleft())
        self.size += len(outline(schema) if mode == "outline" else as_json(schema))

    def shortfall(self, asked_depth: int) -> str:
        """How it falls short of the depth that was asked for, if it does."""
        if self.is_cut and not self.detail.has_types:
            return f"to depth {self.detail.depth}, where fields are only named"
        return f"to depth {self.detail.depth}" if self.is_cut and self.detail.depth < asked_depth else ""

    def _fill(self, schema: Schema, shape: Shape, level: int, wrappers: int) -> None:
        name = self._spec.schemas.names.get(shape.origin) if _is_worth_a_name(shape) else None
        is_too_deep = wrappers > _MAX_WRAPPERS or (level >= self.detail.depth and bool(shape.properties))
        # A long list of named alternatives says no more than its own name.
        is_too_deep |= bool(name and level >= self.detail.depth and len(shape.variants) > _SHORT_ENUM)
        if name and (shape.origin in self.shown or is_too_deep):
            schema["$ref"] = name
            self._room.spend(len(name))
            self.is_cut |= shape.origin not in self.shown
        elif is_too_deep:
            schema |= _types(shape) | ({"moreFields": len(shape.properties)} if shape.properties else {})
            self.is_cut = True
        else:
            if name:
                schema["title"] = name
                self.shown.add(shape.origin)
            schema |= _types(shape) | self._values(shape)
            self._members(schema, shape, level, wrappers)
        schema |= self._remarks(shape, level, wrappers)

    def _values(self, shape: Shape) -> Schema:
        facts: Schema = {}
        if shape.enum:
            choices = [choice for choice in shape.enum[: self.detail.choices] if is_showable(choice)]
            self._room.spend(sum(len(str(choice)) for choice in choices))
            facts |= {"enum": choices} if choices else {}
            return facts | ({"moreValues": more} if (more := len(shape.enum) - len(choices)) else {})
        if form := "binary" if shape.is_binary else brief(shape.format, 40) or _pattern_name(shape.pattern):
            facts["format"] = form
        if self.detail.has_constraints:
            if shape.pattern and not form and is_showable(shape.pattern):
                facts["pattern"] = shape.pattern
            facts |= {key: bound for key, bound in shape.bounds.items() if _is_telling(shape, key, bound)}
        return facts

    def _remarks(self, shape: Shape, level: int, wrappers: int) -> Schema:
        remarks: Schema = {}
        if shape.nullable or shape.is_only_null:
            remarks["nullable"] = True
        if self.detail.has_constraints and shape.has_default and is_showable(shape.default):
            remarks["default"] = shape.default
        is_asked_for = self._direction != "response" and level == 1 and not wrappers
        if is_asked_for and self.detail.prose and (examples := examples_of(shape)):
            remarks["examples"] = examples
        if shape.deprecated:
            remarks["deprecated"] = True
        if self._direction == "both" and (shape.read_only or shape.write_only):
            remarks["readOnly" if shape.read_only else "writeOnly"] = True
        if shape.flaw:
            remarks["unreadable"] = brief(shape.flaw, 200)
        limit = self.detail.prose if level == 1 else self.detail.nested_prose
        if level and not wrappers and limit and (description := brief(self._description(shape), limit)):
            self._room.spend(len(description))
            remarks["description"] = description
        return remarks

    def _description(self, shape: Shape) -> str:
        """Some specs describe a field on one of its alternatives."""
        inline = (self._spec.shapes.of(variant) for variant in shape.variants[:_SHORT_ENUM])
        return shape.description or next(
            (one.description for one in inline if one.description and not one.name), ""
        )

    def _members(self, schema: Schema, shape: Shape, level: int, wrappers: int) -> None:
        def wrapped(member: Any) -> Schema:
            inner: Schema = {}
            self._pending.appendleft((inner, self._spec.shapes.of(member), level, wrappers + 1))
            return inner

        if shape.properties or (shape.required and (not shape.types or "object" in shape.types)):
            schema |= self._fields(shape, level + 1)
        if shape.items is not None and "array" in shape.types:
            schema["items"] = wrapped(shape.items)
        if isinstance(shape.additional, dict):
            schema["additionalProperties"] = wrapped(shape.additional)
        elif shape.additional and shape.properties:
            schema["additionalProperties"] = {}
        if shape.variants:
            variants = shape.variants[: self.detail.width]
            self._room.spend(3 * len(variants))
            # Each goes to the front of the queue, so the first goes in last.
            if variants:
                schema["anyOf"] = [wrapped(variant) for variant in reversed(variants)][::-1]
            if more := len(shape.variants) - len(variants):
                schema["moreVariants"] = more

    def _fields(self, shape: Shape, level: int) -> Schema:
        fields, required = fields_of(self._spec, shape, self._direction), set(shape.required)
        kept = set(sorted(fields, key=lambda name: name not in required)[: self.detail.width])
        names = [name for name in fields if name in kept]
        has_types = self.detail.has_types or level < self.detail.depth
        self._room.spend(sum(map(len, names)) + len(names) * (_LEAST_FIELD if has_types else 2))
        schema: Schema = {}
        if has_types:
            schema["properties"] = {name: {} for name in names}
            self._pending += ((schema["properties"][name], fields[name], level, 0) for name in names)
            if needed := [name for name in names if name in required]:
                schema["required"] = needed
        else:
            schema["fields"] = names
            self.is_cut = True
        return schema | ({"moreFields": more} if (more := len(fields) - len(names)) else {})


def _is_worth_a_name(shape: Shape) -> bool:
    """A plain value is shorter than its name, and says more."""
    has_members = shape.properties or shape.variants or shape.items or isinstance(shape.additional, dict)
    return bool(has_members) or len(shape.enum or ()) > _SHORT_ENUM


def _types(shape: Shape) -> Schema:
    if shape.is_only_null:
        return {"type": "null"}
    return {"type": shape.types[0] if len(shape.types) == 1 else list(shape.types)} if shape.types else {}


def _pattern_name(pattern: str) -> str:
    if not 0 < len(pattern) < 200:
        return ""
    return next((name for name, known in _KNOWN_PATTERNS.items() if known.fullmatch(pattern)), "")


def _is_telling(shape: Shape, keyword: str, bound: Any) -> bool:
    if keyword == "uniqueItems":
        return "array" in shape.types
    return bound not in _MACHINE_LIMITS and not (
        bound == 0 and keyword in ("minLength", "minItems", "minProperties")
    )


def fit(
    spec: Spec,
    shapes: Mapping[str, Shape],
    direction: Direction,
    attempts: Iterable[tuple[ViewDetail, int]],
    mode: Mode,
    shown: Iterable[int] = (),
) -> Abridgement | None:
    """The first attempt whose text is within the room that it is paired with."""
    for detail, room in attempts:
        with suppress(TooLarge):
            abridged = Abridgement(spec, direction, detail, room, shown)
            for key, shape in shapes.items():
                abridged.add(key, shape, mode)
            if abridged.size <= room:
                return abridged
    return None


def shallower(detail: ViewDetail) -> Iterator[ViewDetail]:
    """One level less at a time, down to the fields at the top."""
    return (replace(detail, depth=depth) for depth in range(detail.depth, 0, -1))


def last_resorts() -> Sequence[ViewDetail]:
    """For a schema whose top level alone is too much."""
    narrow = [
        ViewDetail(1, width=width, choices=min(width // 10, 20)) for width in (1000, 300, 100, 30, 10, 3)
    ]
    return [ViewDetail(1), *narrow, ViewDetail(0, width=0, choices=0, has_constraints=False)]


def over_the_cap(max_chars: int) -> CallRefused:
    return CallRefused(
        f"Even the shortest answer is over the response cap of {max_chars:,} characters."
        " Ask the user to raise it."
    )
