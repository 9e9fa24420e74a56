"""Groups of endpoints, by the start of their paths."""

import re
from collections.abc import Sequence

from ravensport.model.exchange import paths
from ravensport.specs.openapi.model import Operation

_SAYS_NOTHING = re.compile(r"apis?|rest|v\d[\w.]*|[\d.-]+|", re.IGNORECASE)


def path_groups(operations: Sequence[Operation]) -> dict[str, str]:
    """By operation key: `accounts`, or `admin/accounts` for an administrator's."""
    return {operation.key: _group(operation.path) for operation in operations}


def is_admin(operation: Operation, group: str) -> bool:
    return any(name.lower().partition("/")[0] == "admin" for name in (group, *operation.tags))


def _group(path: str) -> str:
    segments = paths.rewrite(path, lambda name: "").split("/")
    words = [segment.partition(":")[0] for segment in segments if not _SAYS_NOTHING.fullmatch(segment)]
    return "/".join(words[: 2 if words[:1] == ["admin"] else 1]) or "/"
