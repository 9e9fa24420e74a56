"""Keeps a spec fresh, for the gateway and stdio alike. After a failure, the last good content stays."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from ravensport.model.problems import Refused
from ravensport.model.stored_spec import SpecStatus
from ravensport.specs.openapi.packing import digest_of_spec
from ravensport.upstream.download import Download

T = TypeVar("T")


@dataclass(frozen=True)
class SpecCheck:
    """The outcome of one look at a spec's source."""

    etag: str | None = None
    fault: str | None = None

    def noted_in(self, status: SpecStatus) -> SpecStatus:
        now = time.time()
        checked_at = status.checked_at if self.fault else now
        return replace(status, etag=self.etag, fault=self.fault, checked_at=checked_at, tried_at=now)


def is_due(status: SpecStatus, wait_seconds: float) -> bool:
    # It may have been tried while the clock was ahead.
    return abs(time.time() - status.tried_at) >= wait_seconds


async def revalidate(
    status: SpecStatus, download: Awaitable[Download | None], read: Callable[[bytes], Awaitable[T]]
) -> tuple[SpecCheck, T | None]:
    """With what `read` makes of the content, if that is new."""
    try:
        if (found := await download) is None:
            return SpecCheck(status.etag), None
        is_new = digest_of_spec(found.content) != status.digest
        return SpecCheck(found.etag), await read(found.content) if is_new else None
    except Refused as refusal:
        return SpecCheck(status.etag, str(refusal)), None
