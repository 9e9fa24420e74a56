"""Which operations of a spec to convert."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from ravensport.model.exchange.request import SAFE_METHODS
from ravensport.model.problems import Refused, did_you_mean, listing, shorten
from ravensport.specs.openapi.model import Operation
from ravensport.specs.openapi.spec import Spec


@dataclass(frozen=True)
class Selection:
    """An operation is taken if any tag, path or operation names it, and then only if `read_only` allows."""

    tags: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    """Each an operationId, a tool's name, or a key such as `GET /pets`."""
    read_only: bool = False

    @property
    def is_everything(self) -> bool:
        return not (self.tags or self.paths or self.operations)

    def apply(self, spec: Spec, tool_names: dict[str, str]) -> list[Operation]:
        by_tag: dict[str, set[str]] = {}
        by_name: dict[str, set[str]] = {}
        for operation in spec.operations:
            for tag in operation.tags:
                by_tag.setdefault(tag.lower(), set()).add(operation.key)
            for name in (operation.operation_id, operation.key, tool_names[operation.key]):
                by_name.setdefault(name, set()).add(operation.key)

        keys: set[str] = set()
        for tag in self.tags:
            tags = dict.fromkeys(tag for operation in spec.operations for tag in operation.tags)
            keys |= _found(
                by_tag.get(tag.lower()),
                "has the tag",
                tag,
                did_you_mean(tag, tags) or f" The tags are {listing(tags)}.",
            )
        for glob in self.paths:
            matches = {operation.key for operation in spec.operations if fnmatchcase(operation.path, glob)}
            keys |= _found(
                matches, "has a path like", glob, " Write it as the spec does, with * for any text."
            )
        for name in self.operations:
            broken = next(
                (f" It cannot be read: {found.reason}." for found in spec.broken if found.key == name), ""
            )
            keys |= by_name.get(name) or _found(
                None, "is called", name, broken or did_you_mean(name, by_name)
            )
        return [
            operation
            for operation in spec.operations
            if (self.is_everything or operation.key in keys)
            and (operation.method in SAFE_METHODS or not self.read_only)
        ]


def _found(keys: set[str] | None, relation: str, wanted: str, hint: str) -> set[str]:
    if not keys:
        raise Refused.because("no-such-operation", f"No operation {relation} '{shorten(wanted)}'.{hint}")
    return keys
