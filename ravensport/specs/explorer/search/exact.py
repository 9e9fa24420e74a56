"""Operations that a query names outright: by key, path, filled-in path or operationId."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ravensport.model.exchange import paths
from ravensport.specs.openapi.model import Operation

_REQUEST = re.compile(r"(?:([a-z]+)\s+)?(?:https?://[^/\s]+)?(/?[^\s?#]*)\S*")


class ExactNames:
    def __init__(self, operations: Sequence[Operation]) -> None:
        self._routes = [(operation.method.lower(), operation.path.lower()) for operation in operations]
        self._spanning = [
            frozenset(parameter.name.lower() for parameter in operation.parameters if parameter.keeps_slashes)
            for operation in operations
        ]
        self._named: dict[str, list[int]] = defaultdict(list)
        self._by_opening: dict[str, list[int]] = defaultdict(list)
        self._literals: list[list[str]] = []
        for number, operation in enumerate(operations):
            for name in {operation.key, operation.path, operation.operation_id}:
                for spelling in {name, name.lower()}:
                    self._named[spelling].append(number)
            template = paths.rewrite(operation.path.lower(), lambda _: "\0", str)
            self._literals.append(template.rstrip("/").split("\0"))
            self._by_opening[template.partition("\0")[0].rstrip("/")].append(number)

    def find(self, query: str) -> list[int]:
        query = " ".join(query.split())
        return self._named.get(query) or self._named.get(query.lower()) or self._filled_in(query.lower())

    def _filled_in(self, query: str) -> list[int]:
        request = _REQUEST.fullmatch(query)
        if not request or "/" not in request[2]:
            return []
        method, path = request[1], "/" + request[2].strip("/")
        fitting = {
            number: sum(map(len, self._literals[number]))
            for opening, numbers in self._by_opening.items()
            if path.startswith(opening)
            for number in numbers
            if method in (None, self._routes[number][0]) and self._fits(number, path)
        }
        # /users/me is more itself than a /users/{id}.
        most = max(fitting.values(), default=0)
        return sorted(number for number, literal in fitting.items() if literal == most)

    def _fits(self, number: int, path: str) -> bool:
        if not all(literal in path for literal in self._literals[number]):
            return False
        template = paths.without_suffix(self._routes[number][1]).rstrip("/") or "/"
        return paths.matcher(template, self._spanning[number])(path) is not None
