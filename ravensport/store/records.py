"""What the store holds, as plain values."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal, NamedTuple

from ravensport.access import UNLIMITED, ApprovalMode, Scopes
from ravensport.openapi.summary import PackedSpec, changes_between
from ravensport.routes.grants import Grant
from ravensport.routes.model import Route

Owner = Literal["api", "config", "none"]
"""`none` is an entry that has left the config file. It is kept, and doesn't serve."""

Outcome = Literal["ok", "upstream_error", "failed", "refused", "cancelled", "held", "approved", "denied"]


@dataclass(frozen=True, slots=True)
class RouteRecord:
    name: str
    route: Route
    owner: Owner
    fault: str | None = None
    """Why the config file could not supply a secret."""
    version: int = 0
    grant: Grant | None = None


@dataclass(frozen=True, slots=True)
class BridgeRecord:
    slug: str
    route: str
    revision: int
    enabled: bool
    owner: Owner
    text: str
    version: int = 0
    spec: str | None = None
    """The spec that its manifest explores."""
    oauth: bool = False
    approval: ApprovalMode = "none"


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


@dataclass(frozen=True)
class SpecRecord:
    name: str
    owner: Owner
    url: str | None = None
    route: str | None = None
    status: SpecStatus = field(default_factory=SpecStatus)
    version: int = 0

    @property
    def source(self) -> tuple[str | None, str | None]:
        return self.url, self.route


@dataclass(frozen=True, slots=True)
class RevisionRecord:
    revision: int
    source: str
    created_at: float
    size: int


class EarlierTokens(NamedTuple):
    refresh_digest: str
    access_digest: str
    access_expires_at: float
    replaced_at: float


@dataclass(frozen=True, slots=True)
class ClientGrant:
    """What makes a key an OAuth client's grant. The key's own digest is then its access token's."""

    client_id: str
    redirect_host: str
    family_digest: str
    refresh_digest: str
    access_expires_at: float
    earlier: tuple[EarlierTokens, ...] = ()
    """Oldest first. Other windows of the client may still hold them."""


@dataclass(frozen=True, slots=True)
class KeyRecord:
    id: str
    slug: str
    name: str
    digest: str
    created_at: float
    expires_at: float | None
    scopes: Scopes = UNLIMITED
    client: ClientGrant | None = None

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= time.time()

    def accepts(self, digest: str) -> bool:
        if self.client is None:
            return digest == self.digest and not self.is_expired
        ends = {tokens.access_digest: tokens.access_expires_at for tokens in self.client.earlier}
        return (ends | {self.digest: self.client.access_expires_at}).get(digest, 0) > time.time()


@dataclass(frozen=True, slots=True)
class CallRecord:
    """One call. It never holds an argument's value or a body."""

    time: float
    bridge: str
    key_name: str
    tool: str
    method: str | None
    path: str | None
    status: int | None
    outcome: Outcome
    duration_ms: float
    size: int


def digest_of(key: str) -> str:
    """A key has 256 random bits, so a quick hash is as good as a slow one."""
    return hashlib.sha256(key.encode()).hexdigest()
