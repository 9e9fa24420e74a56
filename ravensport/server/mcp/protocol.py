"""Results and errors in the form that the SDK takes."""

from collections.abc import Iterable
from typing import Any

import mcp_types as types
from mcp.shared.exceptions import MCPError

from ravensport.model.problems import did_you_mean, shorten


def complete(result: dict[str, Any]) -> dict[str, Any]:
    """The SDK checks a plain result against the era's schema too, and building its models costs more."""
    return result | {"resultType": "complete"}


def uncached(result: dict[str, Any]) -> dict[str, Any]:
    """An import is live at once, and what a bridge lists is for its key holders alone."""
    return complete(result) | {"ttlMs": 0, "cacheScope": "private"}


def unknown(kind: str, name: str, known: Iterable[str]) -> MCPError:
    return MCPError(types.INVALID_PARAMS, f"Unknown {kind}: {shorten(name)}.{did_you_mean(name, known)}")
