"""Reads a spec's values as the type that they should have. Real specs are full of small slips."""

from typing import Any

from ravensport.model.documents.jsonc import WrittenFloat
from ravensport.model.documents.yaml import WrittenInt

MAX_PROSE = 20_000


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any) -> str:
    """A number or boolean counts as the text that it was written as."""
    if isinstance(value, str):
        # JSON can spell half a surrogate pair, which no later step could encode.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, WrittenFloat | WrittenInt):
        return value.text
    return str(value).lower() if isinstance(value, int | float) else ""


def prose(value: Any) -> str:
    """Cut, as `$ref`s can repeat one long description any number of times."""
    return text(value[:MAX_PROSE] if isinstance(value, str) else value).strip()


def texts(value: Any) -> tuple[str, ...]:
    return tuple(filter(None, map(text, [value] if isinstance(value, str) else sequence(value))))


def flag(value: Any) -> bool:
    return value is True or value == "true"
