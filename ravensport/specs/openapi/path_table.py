"""From a filled-in path to the operations whose paths it fits."""

from collections.abc import Iterable

from ravensport.model.exchange import paths
from ravensport.specs.openapi.model import SpecOperation


class PathTable:
    """Paths are known by their position. It holds only text, so another process can build it."""

    def __init__(self, rows: Iterable[tuple[str, SpecOperation]], *, in_lower_case: bool = False) -> None:
        """Each row is an operation, after the path that it is to be found at."""
        fold = str.lower if in_lower_case else str
        self._templates = [
            (fold(path), frozenset(fold(found.name) for found in operation.parameters if found.keeps_slashes))
            for path, operation in rows
        ]
        self.literals = [paths.rewrite(path, lambda _: "{}", str).split("{}") for path, _ in self._templates]
        """For each path, the text around its placeholders."""

    def at(self, path: str) -> dict[int, dict[str, str]]:
        """The positions that fit, each with its placeholders' values."""
        return {
            number: values
            for number, literals in enumerate(self.literals)
            if path.startswith(literals[0]) and (values := self.match(number, path)) is not None
        }

    def match(self, number: int, path: str) -> dict[str, str] | None:
        if not all(literal in path for literal in self.literals[number]):
            return None
        return paths.matcher(*self._templates[number])(path)
