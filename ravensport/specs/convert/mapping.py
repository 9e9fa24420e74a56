"""An operation as a manifest's request, with the arguments that fill it."""

from dataclasses import dataclass, field
from typing import Any

from ravensport.specs.convert.names import ArgumentNames

# More would not fit in a manifest.
MAX_ARGUMENTS = 2000


class Unsupported(Exception):
    """An operation that no manifest can express."""


@dataclass(frozen=True, slots=True)
class Argument:
    name: str
    place: str
    """Where it goes: path, query, header, body (all of it), field (of the body) or filename (of a field)."""
    wire_name: str
    schema: Any
    required: bool
    description: str = ""
    carries_null: bool = False
    has_files: bool = False


@dataclass
class Mapping:
    names: ArgumentNames
    request: dict[str, Any] = field(default_factory=dict)
    arguments: list[Argument] = field(default_factory=list)
    version: int = 1
    guesses: list[str] = field(default_factory=list)
    advice: str = ""
    """What the model must know, and a schema's plain root cannot say."""
    losses: list[str] = field(default_factory=list)
    """What the operation takes and the tool cannot send."""
    credentials: list[str] = field(default_factory=list)
    """The parameters that were left to the route."""

    def add(
        self, place: str, wire_name: str, schema: Any, required: bool, description: str = "", **traits: bool
    ) -> str:
        """Declare an argument, and return its name."""
        if len(self.arguments) == MAX_ARGUMENTS:
            raise Unsupported(f"it takes over {MAX_ARGUMENTS:,} arguments")
        name = self.names.take(wire_name, "body" if place == "field" else place)
        self.arguments.append(Argument(name, place, wire_name, schema, required, description, **traits))
        return name

    def literal(self, text: str) -> str:
        """Text for a template, with any brace kept as text."""
        doubled = text.replace("{", "{{").replace("}", "}}")
        if doubled != text:
            self.version = 2
        return doubled
