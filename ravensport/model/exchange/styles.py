"""Lists and objects in a query, a header or a form, in OpenAPI's styles."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ravensport.model.exchange.encoding import as_text, escape
from ravensport.model.exchange.request import CallRefused

QUERY_STYLES = ("form", "spaceDelimited", "pipeDelimited", "deepObject")

_SEPARATORS = {"form": ",", "simple": ",", "spaceDelimited": " ", "pipeDelimited": "|"}


@dataclass(frozen=True, slots=True)
class Style:
    name: str = "form"
    explode: bool = True

    def pairs(self, name: str, value: Any, *, escaped: bool) -> Iterator[tuple[str, str]]:
        """The fields that carry a value. An empty list or object, like null, has none."""
        write: Callable[[str], str] = escape if escaped else str
        if self.name == "deepObject":
            yield from ((write(key), write(text)) for key, text in _deep(name, value))
        elif not isinstance(value, dict | list) or self.explode:
            yield from ((write(key), write(as_text(item))) for key, item in _members(name, value))
        elif items := self._items(name, value, keeps_commas=escaped):
            # A comma is legal in a URL, and tells the items from a comma that is escaped within one.
            separator = _SEPARATORS[self.name]
            yield write(name), (separator if separator == "," else write(separator)).join(map(write, items))

    def header(self, name: str, value: Any) -> str | None:
        if not isinstance(value, dict | list):
            return as_text(value)
        items = self._items(name, value, keeps_commas=False)
        if isinstance(value, dict) and self.explode:
            if any("=" in key for key in value):
                raise CallRefused(f"The keys of '{name}' are each sent before a '=', so none can hold one.")
            items = [f"{key}={item}" for key, item in zip(items[::2], items[1::2], strict=True)]
        return ",".join(items) if items else None

    def _items(self, name: str, value: Any, *, keeps_commas: bool) -> list[str]:
        if isinstance(value, dict):
            value = [half for member in value.items() if member[1] is not None for half in member]
        items = [as_text(item) for item in value if item is not None]
        separator = _SEPARATORS[self.name]
        if not (keeps_commas and separator == ",") and any(separator in item for item in items):
            raise CallRefused(
                f"The items of '{name}' are sent joined with '{separator}', so none can hold one."
            )
        return items


def _members(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A list repeats its name, and an object's keys stand in its place."""
    for key, member in value.items() if isinstance(value, dict) else [(name, value)]:
        yield from (
            (key, item) for item in (member if isinstance(member, list) else [member]) if item is not None
        )


def _deep(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str) and (not key or "[" in key or "]" in key or len(name) + len(key) > 1000):
                raise CallRefused(
                    f"A key within '{name[:80]}' is sent in brackets,"
                    " so it cannot be empty, very long or hold one."
                )
            yield from _deep(f"{name}[{key}]", member)
    elif value is not None:
        yield name, as_text(value)
