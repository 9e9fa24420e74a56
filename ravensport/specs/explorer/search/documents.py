"""What is searched of an operation or a schema, and how much each part counts."""

import re
from collections.abc import Iterable
from typing import Any

from ravensport.model.exchange import paths
from ravensport.specs.explorer.search.postings import Document
from ravensport.specs.openapi.model import Operation
from ravensport.specs.openapi.shapes import Shape, Shapes

ENDPOINT_WEIGHTS = {
    "resource": 2.0,
    "path": 1.5,
    "title": 3.0,
    "id": 1.0,
    "tags": 0.7,
    "lead": 1.0,
    "description": 0.3,
    "parameters": 0.4,
    "choices": 0.2,
    "schemas": 0.3,
    "fields": 0.25,
}
SCHEMA_WEIGHTS = {"name": 5.0, "description": 0.6, "choices": 0.3, "fields": 0.8}

_MAX_PROSE = 800
_MAX_TITLE = 200
_MAX_FIELDS = 200
_MAX_SHAPES = 40
_MAX_CHOICES = 30
_MARKUP = re.compile(r"\]\([^()\s]*\)|https?://\S+|<[^<>]*>|\{%[^{}]*%\}")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n\s*\n")


def segments(operation: Operation) -> list[str]:
    """The path's segments, with `{}` for each placeholder."""
    return [segment for segment in paths.rewrite(operation.path, lambda _: "{}").split("/") if segment]


def resource(operation: Operation) -> str:
    """The last segment that has words of its own."""
    return next((segment for segment in reversed(segments(operation)) if segment.strip("{}")), "")


def title(operation: Operation) -> str:
    return _sentences(operation.summary or operation.description)[0][:_MAX_TITLE]


def _sentences(description: str) -> tuple[str, str]:
    """The first, and the rest."""
    first, *rest = _SENTENCE_END.split(_MARKUP.sub(" ", description[:_MAX_PROSE]).strip(), maxsplit=1)
    return first, "".join(rest)


class DocumentReader:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self._known: dict[tuple[int, int], tuple[list[str], list[str]]] = {}

    def endpoint(self, operation: Operation) -> Document:
        lead, rest = _sentences(operation.description)
        contents = list(operation.body.contents.values())[:1] if operation.body else []
        for status, response in operation.responses.items():
            if status.startswith("2"):
                contents += list(response.contents.values())[:1]
        members = [self._members(content.schema, levels=2) for content in contents]
        texts = {
            "resource": resource(operation),
            "path": " ".join(segments(operation)),
            "title": title(operation),
            "id": operation.operation_id,
            "tags": " ".join(operation.tags),
            "lead": lead,
            "description": f"{_sentences(operation.summary)[1]} {rest}",
            "parameters": " ".join(parameter.name for parameter in operation.parameters),
            "choices": self._choices(parameter.schema for parameter in operation.parameters),
            "schemas": " ".join(name for names, _ in members for name in names),
        }
        return Document(texts, tuple(dict.fromkeys(field for _, fields in members for field in fields)))

    def schema(self, name: str, node: Any) -> Document:
        description = " ".join(_sentences(self._shapes.of(node).description))
        texts = {"name": name, "description": description, "choices": self._choices([node])}
        return Document(texts, tuple(self._members(node, levels=1)[1]))

    def _choices(self, nodes: Iterable[Any]) -> str:
        shapes = (
            self._shapes.of(shape.items) if shape.items else shape for shape in map(self._shapes.of, nodes)
        )
        choices = (choice for shape in shapes for choice in (shape.enum or [])[:_MAX_CHOICES])
        return " ".join(choice for choice in choices if isinstance(choice, str))

    def _members(self, node: Any, levels: int) -> tuple[list[str], list[str]]:
        """The names of the schemas that it is, and of its fields, the outermost first."""
        key = (self._shapes.of(node).origin, levels)
        if key not in self._known:
            shapes = self._forms(node)
            properties = [item for shape in shapes for item in shape.properties.items()]
            fields = dict.fromkeys(name for name, _ in properties)
            for _, member in properties if levels > 1 else ():
                if len(fields) < _MAX_FIELDS:
                    fields |= dict.fromkeys(self._members(member, levels - 1)[1])
            kept = max(_MAX_FIELDS, len(properties))
            self._known[key] = [shape.name for shape in shapes if shape.name], list(fields)[:kept]
        return self._known[key]

    def _forms(self, node: Any) -> list[Shape]:
        """Itself, its items and its variants."""
        found = [self._shapes.of(node)]
        for shape in found:
            inner = [shape.items] if shape.items else shape.variants
            found += map(self._shapes.of, inner[: _MAX_SHAPES - len(found)])
        return found
