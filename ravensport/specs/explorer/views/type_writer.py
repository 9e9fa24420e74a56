"""One schema as a TypeScript type expression."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ravensport.specs.explorer.views.catalog import catalog_of
from ravensport.specs.explorer.views.messages import Direction, fields_of, shape_of
from ravensport.specs.explorer.views.prose import brief, is_showable, quoted
from ravensport.specs.explorer.views.sketch import TooLarge
from ravensport.specs.openapi.shapes import NO_DEFAULT, Shape
from ravensport.specs.openapi.spec import Spec

_IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*", re.ASCII)
_MAX_WRAPPERS = 8
_UNKNOWN = ["unknown"]


@dataclass(frozen=True, slots=True)
class Style:
    docs: bool
    prose: int
    """The most characters in a description within the endpoint's own types."""
    named_prose: int = 0
    """Within the types that they refer to."""
    nesting: int = 12
    """Levels of inline objects."""
    choices: int = 1000


class TypeWriter:
    """Writes one declaration, and raises `TooLarge` once it is sure not to fit its room."""

    def __init__(
        self, spec: Spec, direction: Direction, style: Style, room: int, name_for: Callable[[int], str]
    ) -> None:
        self._spec = spec
        self._targets = catalog_of(spec).targets
        self._direction = direction
        self._style = style
        self._room = room
        self._name_for = name_for
        self._prose = style.prose
        self._unfolded: set[int] = set()
        self.is_cut = False

    def declaration(self, name: str, shape: Shape, *, is_definition: bool) -> str:
        """A definition spells a named schema out. Otherwise its name would stand for it."""
        if is_definition:
            self._prose = self._style.named_prose
            self._unfolded.add(shape.origin)
        options = self._structure(shape, 0, 0) if is_definition else self._options(shape, 0, 0)
        comment = self._comment(shape, "") if is_definition or shape.origin not in self._targets else ""
        return f"{comment}export type {name} = {_union(options)};\n"

    def _spend(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise TooLarge

    def _options(self, shape: Shape, level: int, wrappers: int, *, is_guarded: bool = False) -> list[str]:
        """The members of a union. TypeScript lets a type mention itself only inside an object or an array."""
        self._spend(4)
        if shape.origin not in self._targets:
            return self._structure(shape, level, wrappers, is_guarded=is_guarded)
        target = self._spec.shapes.of(self._targets[shape.origin][1])
        if not is_guarded and self._is_own_alternative(target):
            if shape.origin in self._unfolded:
                return []
            self._unfolded.add(shape.origin)
            return self._structure(shape, level, wrappers)
        name = self._name_for(shape.origin)
        return [name, "null"] if shape.nullable and not target.nullable else [name]

    def _is_own_alternative(self, shape: Shape) -> bool:
        pending, seen = list(shape.variants), set()
        while pending:
            variant = self._spec.shapes.of(pending.pop())
            if variant.origin not in seen:
                seen.add(variant.origin)
                pending += variant.variants
        return shape.origin in seen

    def _structure(self, shape: Shape, level: int, wrappers: int, *, is_guarded: bool = False) -> list[str]:
        if shape.is_only_null:
            return ["null"]
        if wrappers > _MAX_WRAPPERS:
            self.is_cut = True
            return _UNKNOWN
        null = ["null"] if shape.nullable else []
        if literals := self._literals(shape):
            return literals + null
        kinds = ("object",) if not shape.types and shape.required and wrappers else shape.types
        own = [self._typed(kind, shape, level, wrappers) for kind in kinds]
        variants = [
            option
            for variant in shape.variants
            for option in self._options(
                shape_of(self._spec, variant), level, wrappers + 1, is_guarded=is_guarded
            )
        ]
        if not variants or "unknown" in variants:
            return (own or _UNKNOWN) + null
        if own and (shape.properties or shape.required or shape.items):
            return [f"{_bracketed(own)} & {_bracketed(variants)}", *null]
        return variants + null

    def _literals(self, shape: Shape) -> list[str]:
        choices = shape.enum or []
        if len(choices) > self._style.choices:
            self.is_cut = True
            return []
        if not all(isinstance(choice, str | int | float) and is_showable(choice) for choice in choices):
            return []
        literals = list(map(quoted, choices))
        self._spend(sum(map(len, literals)))
        return literals

    def _typed(self, kind: str, shape: Shape, level: int, wrappers: int) -> str:
        if kind == "array":
            item = shape_of(self._spec, shape.items)
            return _bracketed(self._options(item, level, wrappers + 1, is_guarded=True)) + "[]"
        if kind == "object":
            return self._object(shape, level, wrappers)
        return "number" if kind == "integer" else kind

    def _object(self, shape: Shape, level: int, wrappers: int) -> str:
        fields = fields_of(self._spec, shape, self._direction)
        if not shape.properties and not fields:
            value = (
                "never" if shape.additional is False else self._value(shape.additional, level, wrappers + 1)
            )
            return f"{{ [key: string]: {value} }}"
        if level >= self._style.nesting:
            self.is_cut = True
            return "{ [key: string]: unknown }"
        indent, required, lines = "  " * (level + 1), set(shape.required), []
        for name, field in fields.items():
            key = (name if _IDENTIFIER.fullmatch(name) else quoted(name)) + ("" if name in required else "?")
            lead = f"{self._comment(field, indent)}{indent}{key}: "
            self._spend(len(lead))
            lines.append(f"{lead}{self._value(field, level + 1, 0)};\n")
        if shape.additional:
            # An index signature has to admit the named fields too.
            lines.append(f"{indent}[key: string]: unknown;\n")
        return f"{{\n{''.join(lines)}{indent[2:]}}}"

    def _value(self, member: Any, level: int, wrappers: int) -> str:
        return _union(self._options(shape_of(self._spec, member), level, wrappers, is_guarded=True))

    def _comment(self, shape: Shape, indent: str) -> str:
        if not self._style.docs:
            return ""
        parts = [_inert(brief(shape.description, self._prose))]
        if form := shape.format or shape_of(self._spec, shape.items).format:
            parts.append(f"@format {_inert(brief(form, 40))}")
        if shape.default not in (NO_DEFAULT, None) and is_showable(shape.default):
            parts.append(f"@default {_inert(quoted(shape.default))}")
        if shape.deprecated:
            parts.append("@deprecated")
        return f"{indent}/** {' '.join(filter(None, parts))} */\n" if any(parts) else ""


def _inert(words: str) -> str:
    """Unable to end its comment, or to be read as a tag or a compiler directive."""
    return re.sub(r"(?<!\w)@", r"\\@", words.replace("*/", "*\\/"))


def _union(options: list[str]) -> str:
    return "unknown" if not options or "unknown" in options else " | ".join(dict.fromkeys(options))


def _bracketed(options: list[str]) -> str:
    union = _union(options)
    is_single = union == "unknown" or (len(set(options)) == 1 and " & " not in union)
    return union if is_single else f"({union})"
