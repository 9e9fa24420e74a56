"""A spec as it is kept: its content, its age, and what its last change was."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ravensport.model.problems import Refused

MAX_SPEC_BYTES = 64 * 1024 * 1024


class OperationOutline(NamedTuple):
    """What can be known of an operation without reading its spec. It is stored as a list."""

    operation_id: str
    fingerprint: str
    """Of what it takes and gives."""
    tags: Sequence[str] | None = None
    """None if they were not stored."""
    prefixes: Sequence[str] = ()
    """The paths of the spec's servers."""


@dataclass(frozen=True)
class PackedSpec:
    packed: bytes
    """The document, compressed."""
    digest: str
    title: str
    version: str
    operations: dict[str, OperationOutline]
    broken: dict[str, str]
    files: tuple[Path, ...] = ()
    """The other files that it was read from."""


@dataclass(frozen=True)
class SpecStatus:
    digest: str = ""
    """Empty until it has been fetched."""
    title: str = ""
    version: str = ""
    operations: int = 0
    unreadable: dict[str, str] = field(default_factory=dict)
    changes: dict[str, list[str]] | None = None
    etag: str | None = None
    fault: str | None = None
    changed_at: float = 0
    checked_at: float = 0
    """When it was last known to be current."""
    tried_at: float = 0

    def after(self, packed: PackedSpec, previous_operations: Mapping[str, Any]) -> "SpecStatus":
        return replace(
            self,
            digest=packed.digest,
            title=packed.title[:200],
            version=packed.version[:80],
            operations=len(packed.operations),
            unreadable=dict(islice(packed.broken.items(), 20)),
            changes=changes_between(previous_operations, packed.operations) if previous_operations else None,
            changed_at=time.time(),
            checked_at=time.time(),
        )


def changes_between(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, list[str]]:
    """Each is a `PackedSpec.operations`."""
    return {
        "added": [key for key in after if key not in before],
        "removed": [key for key in before if key not in after],
        "changed": [key for key in after if key in before and before[key][1] != after[key][1]],
    }


def is_zip(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def too_large() -> Refused:
    return Refused.because("too-large", "A spec holds at most 64 MB. Cut it down to the paths that you need.")
