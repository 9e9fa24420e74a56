"""Everything that a call needs, in memory and immutable. A change swaps in a new snapshot."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from msgspec import Raw, Struct

from ravensport import __version__
from ravensport.model.access import UNLIMITED, Scopes
from ravensport.model.exchange.encoding import as_json
from ravensport.model.exchange.redaction import Secret
from ravensport.model.exchange.request import CallRefused
from ravensport.model.manifest.model import Manifest
from ravensport.model.manifest.reader import load
from ravensport.model.manifest.tools import ManifestTool
from ravensport.model.routes.credentials import TokenCredential
from ravensport.model.routes.target import Target
from ravensport.model.routes.tokens import ConnectionState, RouteTokens, binding_of, state_of
from ravensport.model.tool import Tool
from ravensport.specs.explorer.tools import INSTRUCTIONS, ExplorerHost, ExplorerOptions
from ravensport.store.records import BridgeRecord, KeyRecord, RouteRecord, SpecRecord, digest_of
from ravensport.store.state import Delta

T = TypeVar("T")
AnyTool = Tool[ExplorerHost]

MAX_COMPILED_CHARACTERS = 10_000_000
"""Of the manifests that a process keeps compiled."""


class LiveRoute:
    def __init__(self, record: RouteRecord) -> None:
        self.record = record
        self.route = record.route

    @cached_property
    def target(self) -> Target:
        tokens = (
            [Secret(token, "Bearer") for token in self.record.tokens.values] if self.record.tokens else []
        )
        return replace(self.route.target, redactor=self.route.target.redactor.including(tokens))

    @property
    def token_credential(self) -> TokenCredential:
        assert self.route.token_credential
        return self.route.token_credential

    @cached_property
    def binding(self) -> str:
        return binding_of(self.route, self.token_credential) if self.route.token_credential else ""

    @cached_property
    def tokens(self) -> RouteTokens:
        """Its tokens. Those that were obtained for another address or client are never used."""
        stored = self.record.tokens
        return stored if stored and stored.binding == self.binding else RouteTokens(self.binding)

    @property
    def connection(self) -> tuple[ConnectionState, str]:
        was_other = self.record.tokens is not None and self.record.tokens is not self.tokens
        return state_of(self.token_credential, self.tokens, was_other=was_other)

    @cached_property
    def fault(self) -> str | None:
        """Why it cannot be used, if so."""
        if self.record.owner == "none":
            return "it was removed from the config file"
        return self.record.fault or ("its secrets must be stored again" if self.route.lacks_secrets else None)

    @property
    def destination(self) -> object:
        """Where a request goes, and as whom."""
        route = self.route
        return self.record.name, route.base_url, route.credentials, route.headers, route.ca_pem

    def check_usable(self) -> None:
        if self.fault:
            raise CallRefused(
                f"The route '{self.record.name}' is disabled: {self.fault}. An operator must mend it."
            )


@dataclass(frozen=True)
class Toolset:
    """What one key sees of a bridge. To its holder, no other tool exists."""

    by_name: Mapping[str, AnyTool]
    instructions: str

    @cached_property
    def listing(self) -> Raw:
        return Raw(as_json([tool.listing for tool in self.by_name.values()]).encode())


class _Compiled:
    def __init__(self, text: str) -> None:
        self.manifest = load(text)
        self._own = [ManifestTool(tool, self.manifest) for tool in self.manifest.tools]
        self.toolset = lru_cache(maxsize=256)(self._toolset)

    def _toolset(self, scopes: Scopes) -> Toolset:
        explorer = ExplorerOptions.of(self.manifest)
        if explorer and not scopes.allows("api_request", is_read_only=False):
            explorer = replace(explorer, allow_write=False)  # So that it says that it only reads.
        tools: list[AnyTool] = [*self._own, *(explorer.tools.values() if explorer else ())]
        allowed = {
            tool.name: tool for tool in tools if scopes.allows(tool.name, is_read_only=tool.is_read_only)
        }
        explores = explorer and not allowed.keys().isdisjoint(explorer.tools)
        guidance = (INSTRUCTIONS if explores else None, self.manifest.instructions)
        return Toolset(allowed, "\n\n".join(filter(None, guidance)))


class LiveBridge:
    """Compiled when it is used, so that a bridge nobody calls costs only its text."""

    _compiled_bridges: deque["LiveBridge"] = deque()
    _compiled_characters = 0

    def __init__(self, record: BridgeRecord) -> None:
        self.record = record
        self.slug = record.slug

    @cached_property
    def _compiled(self) -> _Compiled:
        """The earliest make room. One that is still in use is just compiled again."""
        compiled = _Compiled(self.record.text)
        while LiveBridge._compiled_characters + len(self.record.text) > MAX_COMPILED_CHARACTERS:
            earliest = self._compiled_bridges.popleft()
            LiveBridge._compiled_characters -= len(earliest.record.text)
            del earliest._compiled
        self._compiled_bridges.append(self)
        LiveBridge._compiled_characters += len(self.record.text)
        return compiled

    @property
    def manifest(self) -> Manifest:
        return self._compiled.manifest

    @property
    def tools(self) -> Mapping[str, AnyTool]:
        return self.tools_for(UNLIMITED).by_name

    @property
    def instructions(self) -> str:
        return self.tools_for(UNLIMITED).instructions

    def tools_for(self, scopes: Scopes) -> Toolset:
        return self._compiled.toolset(scopes)

    @cached_property
    def server_info(self) -> dict[str, Any]:
        about = self.manifest.model_dump(include={"title", "description"})
        return {"name": self.slug, "version": __version__} | {
            name: text for name, text in about.items() if text
        }

    @property
    def fault(self) -> str | None:
        """Why it does not serve, if so."""
        if self.record.owner == "none":
            return "it was removed from the config file"
        return None if self.record.enabled else "it is disabled"


class BoundTool(Struct, frozen=True):
    """A tool under its served name. All of it is from one snapshot, so a call never sees half a change."""

    name: str
    tool: AnyTool
    bridge: LiveBridge
    route: LiveRoute


class Principal(Struct, frozen=True):
    """Who calls."""

    key: KeyRecord | None
    """None for an operator who tries a tool."""
    address: str = ""
    """Where they reach the gateway, for links."""

    @property
    def id(self) -> str:
        return self.key.id if self.key else "admin"

    @property
    def name(self) -> str:
        return self.key.name if self.key else "(admin)"

    @property
    def scopes(self) -> Scopes:
        return self.key.scopes if self.key else UNLIMITED


OPERATOR = Principal(None)


@dataclass(frozen=True)
class Snapshot:
    generation: int = 0
    routes: Mapping[str, LiveRoute] = field(default_factory=dict)
    bridges: Mapping[str, LiveBridge] = field(default_factory=dict)
    specs: Mapping[str, SpecRecord] = field(default_factory=dict)
    keys: Mapping[str, KeyRecord] = field(default_factory=dict)
    """By id."""
    keys_by_digest: Mapping[str, KeyRecord] = field(default_factory=dict)

    def bound(self, bridge: LiveBridge, tool: AnyTool) -> BoundTool:
        return BoundTool(tool.name, tool, bridge, self.routes[bridge.record.route])

    def keys_of(self, slug: str) -> list[KeyRecord]:
        """Oldest first."""
        return sorted((key for key in self.keys.values() if key.slug == slug), key=lambda key: key.created_at)

    def key_for(self, slug: str, *presented: str) -> KeyRecord | None:
        for digest in map(digest_of, presented):
            key = self.keys_by_digest.get(digest)
            if key and key.slug == slug and key.accepts(digest) and not self._is_suspended(key):
                return key
        return None

    def admits(self, principal: Principal, bound: BoundTool) -> bool:
        """Whether a call that was planned under an earlier snapshot may be sent under this one."""
        bridge, key = self.bridges.get(bound.bridge.slug), self.keys.get(principal.id)
        if bridge is None or (principal.key and (key is None or key.is_expired or self._is_suspended(key))):
            return False
        route = self.routes[bridge.record.route]
        if bridge is bound.bridge and route is bound.route:
            return True
        before, now = bound.bridge.record, bridge.record
        return (
            not (bridge.fault or route.fault)
            and route.destination == bound.route.destination
            and bound.name in bridge.tools_for(principal.scopes).by_name
            # A new manifest may judge the call otherwise.
            and (before.approval == now.approval == "none" or before.version == now.version)
        )

    def _is_suspended(self, key: KeyRecord) -> bool:
        return key.client is not None and not self.bridges[key.slug].record.oauth

    def after(self, delta: Delta) -> "Snapshot":
        if delta.generation == self.generation:
            return self
        bridges = {slug: LiveBridge(record) if record else None for slug, record in delta.bridges.items()}
        routes = {name: LiveRoute(record) if record else None for name, record in delta.routes.items()}
        gone = _by_digest(self.keys.get(key_id) for key_id in delta.keys)
        return Snapshot(
            delta.generation,
            _updated(self.routes, routes),
            _updated(self.bridges, bridges),
            _updated(self.specs, delta.specs),
            _updated(self.keys, delta.keys),
            _updated(self.keys_by_digest, dict.fromkeys(gone) | _by_digest(delta.keys.values())),
        )


def _by_digest(keys: Iterable[KeyRecord | None]) -> dict[str, KeyRecord | None]:
    return {digest: key for key in keys if key for digest in key.digests}


def _updated(entries: Mapping[str, T], changes: Mapping[str, T | None]) -> Mapping[str, T]:
    if not changes:
        return entries
    updated = dict(entries)
    for name, entry in changes.items():
        if entry is None:
            updated.pop(name, None)
        else:
            updated[name] = entry
    return updated
