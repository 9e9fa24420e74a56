"""A spec's named schemas, and which operations use them."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from ravensport.specs.openapi.model import Flaw, SpecOperation
from ravensport.specs.openapi.parsing import flag, mapping, sequence, text
from ravensport.specs.openapi.references import name_of
from ravensport.specs.openapi.spec import Spec

_HOLDS_SCHEMAS = frozenset(("items", "prefixItems", "additionalProperties", "allOf", "oneOf", "anyOf"))


class NamedSchemas:
    """Schemas are told apart by `id`, which is also what `Shape.origin` holds."""

    def __init__(self, spec: Spec) -> None:
        self._references = spec.references
        root = spec.references.root
        declared = mapping(mapping(root.get("components")).get("schemas") or root.get("definitions"))
        self.schemas = {text(name): node for name, node in declared.items()}
        self.names = {id(node): name for name, node in self.schemas.items() if isinstance(node, dict)}
        """Of the schemas that can be looked up."""
        self.targets = {
            id(node): (name, node) for name, node in self.schemas.items() if id(node) in self.names
        }
        """Those, and whatever else a `$ref` points to."""
        self._copies: dict[str, int] = defaultdict(lambda: 1)
        self._one_way: set[int] = set()
        self._pending = deque(self.targets)
        for name, node in list(self.schemas.items()):
            if len(mapping(node)) == 1 and not text(node.get("$ref", "#")).startswith("#"):
                self._target(node["$ref"], listed_as=name)
        self.of_operation = {
            operation.key: self._reached(_schemas_of(operation)) for operation in spec.operations
        }
        self.of_schema: dict[int, set[int]] = {}
        while self._pending:
            origin = self._pending.popleft()
            self.of_schema[origin] = self._reached([self.targets[origin][1]], origin)

    @cached_property
    def one_way(self) -> set[int]:
        """The schemas that differ between a request and a response, at any depth."""
        return _closure(self._one_way, _reverse(self.of_schema))

    def _reached(self, nodes: Iterable[Any], owner: int = 0) -> set[int]:
        """The targets that these schemas lead to without passing through another."""
        pending, seen, reached = list(nodes), set(), set()
        while pending:
            node = pending.pop()
            if not isinstance(node, dict) or id(node) in seen:
                continue
            seen.add(id(node))
            if id(node) in self.targets and id(node) != owner:
                reached.add(id(node))
                continue
            for keyword, value in node.items():
                if keyword == "$ref":
                    pending.append(self._target(value))
                elif keyword == "properties":
                    pending += mapping(value).values()
                elif keyword in _HOLDS_SCHEMAS:
                    pending += sequence(value) or [value]
                elif keyword in ("readOnly", "writeOnly") and flag(value):
                    self._one_way.add(owner)
        return reached

    def _target(self, reference: Any, listed_as: str = "") -> Any:
        try:
            node = self._references.target(reference) if isinstance(reference, str) else None
        except Flaw:
            return None
        if isinstance(node, dict) and id(node) not in self.targets:
            name = listed_as or name_of(reference) or "schema"
            if not reference.startswith("#"):
                name = self.names[id(node)] = listed_as or self._distinct(name)
                self.schemas.setdefault(name, node)
            self.targets[id(node)] = (name, node)
            self._pending.append(id(node))
        return node

    def _distinct(self, name: str) -> str:
        candidate = name
        while candidate in self.schemas:
            self._copies[name] += 1
            candidate = f"{name}_{self._copies[name]}"
        return candidate


_CATALOGS: WeakKeyDictionary[Spec, NamedSchemas] = WeakKeyDictionary()


def catalog_of(spec: Spec) -> NamedSchemas:
    if spec not in _CATALOGS:
        _CATALOGS[spec] = NamedSchemas(spec)
    return _CATALOGS[spec]


def named_schemas(spec: Spec) -> dict[str, Any]:
    """Each name with its schema as written: the declared ones, and those in the spec's other files."""
    return catalog_of(spec).schemas


class SchemaUses:
    """Holds only names and numbers, so that it can be built in another process."""

    def __init__(self, spec: Spec, schemas: Mapping[str, Any]) -> None:
        catalog = catalog_of(spec)
        number = {origin: index for index, origin in enumerate(catalog.targets)}
        self._keys = list(catalog.of_operation)
        self._numbers: dict[str, list[int]] = {name: [] for name in schemas}
        for origin, name in catalog.names.items():
            self._numbers.setdefault(name, []).append(number[origin])
        self._holders = _reverse(
            {number[origin]: [number[other] for other in held] for origin, held in catalog.of_schema.items()}
        )
        self._operations = _reverse(
            {
                index: [number[other] for other in catalog.of_operation[key]]
                for index, key in enumerate(self._keys)
            }
        )

    def of(self, name: str) -> tuple[list[str], list[str]]:
        """The keys of the operations that use it directly, and of those that do through other schemas."""
        own = self._numbers.get(name, [])
        direct, every = (
            {index for schema in schemas for index in self._operations.get(schema, ())}
            for schemas in (own, _closure(own, self._holders))
        )
        return [self._keys[at] for at in sorted(direct)], [self._keys[at] for at in sorted(every - direct)]


def _schemas_of(operation: SpecOperation) -> Iterator[Any]:
    yield from (parameter.schema for parameter in operation.parameters)
    for message in (operation.body, *operation.responses.values()):
        if message:
            yield from (content.schema for content in message.contents.values())


def _reverse(edges: Mapping[int, Iterable[int]]) -> dict[int, list[int]]:
    sources: dict[int, list[int]] = {}
    for source, targets in edges.items():
        for target in targets:
            sources.setdefault(target, []).append(source)
    return sources


def _closure(start: Iterable[int], edges: Mapping[int, Iterable[int]]) -> set[int]:
    reached = set(start)
    pending = list(reached)
    while pending:
        found = set(edges.get(pending.pop(), ())) - reached
        reached |= found
        pending += found
    return reached
